"""What a test asks of opfarm, through its fixtures, its parameters and its markers."""

from typing import Any, NamedTuple

import pytest

from opfarm_proto.chips import FAMILIES

SOC, TEST_SESSION, MODULE_SESSION = "_opfarm_soc", "opfarm_session", "opfarm_module_session"
MARKER_HELP = (
    "opfarm(exclusive=False, soc=None, faults=False): give the test a device to itself; "
    "skip it on other chip families than these; let it leave failed work behind"
)


class Needs(NamedTuple):
    test_session: bool
    module_session: bool
    soc: str | None  # Empty for any. None if there are several, and pytest could not give this test one.
    families: tuple[str, ...]  # Those that it is limited to.
    exclusive: bool
    faults: bool


def needs_of(item: pytest.Item, chosen_families: list[str]) -> Needs:
    marked: dict[str, Any] = {"exclusive": False, "soc": None, "faults": False}
    for marker in reversed(list(item.iter_markers("opfarm"))):
        if marker.args or marker.kwargs.keys() - marked.keys():
            pytest.fail("the opfarm marker takes only the keywords exclusive, soc and faults", pytrace=False)
        marked |= marker.kwargs
    families = marked["soc"] or ()
    if not isinstance(families, list | tuple | set | frozenset):
        families = str(families).replace(",", " ").split()
    families = tuple(str(family).lower() for family in families)
    if unknown := set(families) - set(FAMILIES):  # Or the test would be skipped everywhere.
        pytest.fail(f"the opfarm marker names {min(unknown)!r}; the families are {', '.join(FAMILIES)}", pytrace=False)
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    # The request also knows those that the test has since asked for by `getfixturevalue`.
    fixtures = getattr(getattr(item, "_request", None) or item, "fixturenames", ())
    return Needs(
        test_session=TEST_SESSION in fixtures,
        module_session=MODULE_SESSION in fixtures,
        soc=parameters.get(SOC) if len(chosen_families) > 1 else "".join(chosen_families),
        families=families,
        exclusive=bool(marked["exclusive"]),
        faults=bool(marked["faults"]),
    )
