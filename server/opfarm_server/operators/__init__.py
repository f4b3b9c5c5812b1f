"""The operators: what each accepts, refuses and computes."""

from opfarm_server.operators import comparison

OPERATORS = {operator.name: operator for operator in comparison.OPERATORS}
