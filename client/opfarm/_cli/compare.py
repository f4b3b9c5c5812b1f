"""`opfarm compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from opfarm_proto import dtypes
from opfarm_proto.comparison import rules
from opfarm_proto.errors import InvalidArgument


def compare(
    actual: Annotated[str, Argument(help="A .npy, .npz, .safetensors, .pt or .bin file, or a folder of them.")],
    golden: Annotated[str | None, Argument(help="Leave it out if the folder ACTUAL holds both sides.")] = None,
    rule: Annotated[str, Option(help=f"One of {', '.join(rules.RULES)}.")] = "torch",
    rtol: Annotated[float | None, Option(help="Replaces the rule's relative tolerance.")] = None,
    atol: Annotated[float | None, Option(help="Replaces the rule's absolute tolerance.")] = None,
    equal_nan: Annotated[bool, Option("--equal-nan", help="Let NaN match NaN.")] = False,
    dtype: Annotated[str | None, Option(help="For files that do not know theirs, such as .bin.")] = None,
    actual_dtype: Annotated[str | None, Option(help="The same, for the outputs alone.")] = None,
    golden_dtype: Annotated[str | None, Option(help="The same, for the goldens alone.")] = None,
    shape: Annotated[str | None, Option(help="For .bin files: 2x8x128, 2,8,128 or scalar.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write every figure as JSON.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each pair.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with maps and histograms.")] = None,
) -> None:
    """Hold outputs to their goldens. Exit with 1 on a mismatch, and 2 on bad input."""
    from opfarm._compare_files import names, run
    from opfarm._compare_files.figures import Album
    from opfarm._compare_files.judging import Judge
    from opfarm._text import plain

    reports = {kind: path for kind, path in {"json": json, "junit": junit, "csv": csv, "html": html}.items() if path}
    try:
        run.clear(reports)
        options = rules.options(rule, rtol, atol, equal_nan)
        for name in (dtype, actual_dtype, golden_dtype):
            if name is not None:
                dtypes.by_name(name)
        lengths = None if shape is None else names.parse_shape(shape)
        if shape is not None and lengths is None:
            raise InvalidArgument(f"--shape must look like 2x8x128, 2,8,128 or scalar, not {shape!r}")
        judge = Judge(options, actual_dtype or dtype, golden_dtype or dtype, lengths, Album() if html else None)
        code = run.run(actual, golden, judge, reports)
    except InvalidArgument as error:
        raise InvalidArgument(plain(error.message)) from None
    raise Exit(code)
