"""Deals cases out among the relations, so that a run does not grow with their number.

EqTensor's two forms run every case. Of each kind of case, the other relations that a family has get a part each.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

from opfarm._conform import contract

T = TypeVar("T")


def share(operator: str, soc: str, cases: Iterable[T], among: Iterable[str] = contract.RELATION_OF) -> Iterator[T]:
    """An operator's part of some cases of one kind, which is never less than one. It does not depend on the seed."""
    players = [name for name in among if name not in contract.EQ and contract.INPUTS[name][soc]]
    if operator not in players:
        return iter(cases)
    deck = list(cases)
    return itertools.islice(deck, players.index(operator) % max(len(deck), 1), None, len(players))
