"""From the command's paths to pairs of files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from opfarm._compare_files import names
from opfarm._compare_files.formats import FORMATS, stem_of, suffix_of
from opfarm._compare_files.outcomes import ERROR, FAILED, Outcome
from opfarm_proto.errors import InvalidArgument

T = TypeVar("T")


class Listing(NamedTuple):
    pairs: list[tuple[str, str]]
    unpaired: list[Outcome]
    ignored: list[str]  # Files that hold no tensor, or have no role in a folder with both sides.


def listing(actual: str, golden: str | None) -> Listing:
    paths = [actual] if golden is None else [actual, golden]
    for path in paths:
        if not os.path.exists(path):
            raise InvalidArgument(f"{path}: no such file or folder")
    if golden is not None and not any(map(os.path.isdir, paths)):
        return Listing([(actual, golden)], [], [])
    if not all(map(os.path.isdir, paths)):
        raise InvalidArgument("give two files, two folders, or one folder that holds both sides")
    found = Listing([], [], [])
    places: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, root in enumerate(paths):
        for place, path in _files(root, found.unpaired):
            role = names.role(stem_of(path)) if golden is None else ("actual", "golden")[side]
            if role and suffix_of(path) in FORMATS:
                places[place][role == "golden"].append(path)
            else:
                found.ignored.append(path)
    for actuals, goldens in places.values():
        for group in names.groups(actuals, goldens, stem_of):
            if names.is_pair(group):
                found.pairs.append((group[0][0], group[1][0]))
            else:
                found.unpaired.extend(unpaired(*group, str))
    return found


def unpaired(actuals: list[T], goldens: list[T], label: Callable[[T], str]) -> list[Outcome]:
    """For a group of files or tensors that is not a pair."""
    left, right = list(map(label, actuals)), list(map(label, goldens))
    if left and right:
        reason = f"the pairing is ambiguous: {', '.join(left)} against {', '.join(right)}"
        return [Outcome(left[0], right[0], ERROR, reason)]
    return [Outcome(each, "", FAILED, f"{each} has no golden") for each in left] + [
        Outcome("", each, FAILED, f"{each} has no output") for each in right
    ]


def _files(root: str, problems: list[Outcome]) -> Iterator[tuple[str, str]]:
    """Each file's folder within `root`, and its path. Links are followed, since a file that is missed would pass."""

    def unreadable(error: OSError) -> None:
        problems.append(Outcome(error.filename, "", ERROR, f"{error.filename}: {error.strerror}"))

    above: dict[str, tuple[str, ...]] = {}
    for folder, subfolders, files in os.walk(root, onerror=unreadable, followlinks=True):
        ancestors, real = above.pop(folder, ()), os.path.realpath(folder)
        if real in ancestors:
            subfolders.clear()
            continue
        subfolders.sort()
        above |= {os.path.join(folder, each): (*ancestors, real) for each in subfolders}
        place = os.path.relpath(folder, root)
        yield from ((place, os.path.join(folder, file)) for file in sorted(files))
