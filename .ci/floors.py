"""Prints each dependency pinned to its floor, for pip."""

import re
from pathlib import Path

dependencies = re.search(r"^dependencies = \[(.*?)^\]", Path("pyproject.toml").read_text(), re.M | re.S)
print(*(requirement.replace(">=", "==") for requirement in re.findall(r'"(.+?)"', dependencies[1])), sep="\n")
