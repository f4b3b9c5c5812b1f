import json
from types import SimpleNamespace

import pytest

from opfarm._cli import main


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Runs `opfarm compare` in this process, in an empty folder. A traceback fails the test."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    record = tmp_path / "record.json"
    record.touch()

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["opfarm", "compare", "--json", str(record), *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        written = json.loads(record.read_text() or "{}", parse_constant=pytest.fail)
        printed = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, text=printed.out + printed.err, pairs=written.get("pairs"))

    return run
