"""Makes the client cut small arrays as it would cut large ones."""

import sys


def shrink(monkeypatch, **sizes):
    for name, size in sizes.items():
        users = [module for key, module in sys.modules.items() if key.startswith("opfarm.") and hasattr(module, name)]
        assert users, f"the client has no {name}"
        for module in users:
            monkeypatch.setattr(module, name, size)
