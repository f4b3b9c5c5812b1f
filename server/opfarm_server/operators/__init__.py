"""The operators: what each accepts, refuses and computes."""

import difflib

from opfarm_proto.errors import OperatorError
from opfarm_server.operators import comparison
from opfarm_server.operators.declaration import Operator

OPERATORS = {operator.name: operator for operator in comparison.OPERATORS}


def find(name: str) -> Operator:
    if name in OPERATORS:
        return OPERATORS[name]
    name = name[:100]
    nearest = difflib.get_close_matches(name, OPERATORS, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the operators are {', '.join(OPERATORS)}"
    raise OperatorError(f"unknown operator {name!r}; {hint}")
