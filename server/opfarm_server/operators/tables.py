"""The vocabulary in which operators list their dtypes."""

from opfarm_server.operators.declaration import DTypeTable
from opfarm_server.operators.promotion import INTEGERS

BASE = ("bool", *INTEGERS, "float16", "float32", "float64")


def table(rows: DTypeTable) -> DTypeTable:
    """Each key of `rows` names one or more chip families, with spaces between them."""
    return {soc: names for families, names in rows.items() for soc in families.split()}
