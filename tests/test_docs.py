"""The examples and the docs' code run as they are written."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DEFAULT_ADDRESS = "127.0.0.1:50051"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run(command, **options):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, env=os.environ | {"PATH": path}, timeout=100, **output, **options)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def default_server():
    address = free_address()
    with subprocess.Popen([sys.executable, "-m", "opfarm", "serve", "--listen", address]) as server:
        try:
            run(["opfarm", "health", address, "--wait", "60"], check=True)
            yield address
        finally:
            server.terminate()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path):
    result = run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path)
    assert result.returncode == 0, result.stdout


def test_the_demo_shows_all_four_operators():
    output = run([sys.executable, ROOT / "examples/demo.py"], check=True).stdout
    shown = {" ".join(line.split()) for line in output.splitlines()}
    assert shown >= {
        "Running on the CPU back end with the rules of a2 (device 0)",
        "EqTensor [ True False False True]",
        "InplaceEqTensor [1. 0. 0. 1.]",
        "IsClose [ True True True True]",
        "PrecisionCompare Verdict(same=False, code=503)",
    }


@pytest.mark.parametrize(
    ("page", "index", "shown"),
    [("server.md", 0, "[ True False]"), ("pool.md", 0, "my cards: 0,1"), ("pool.md", 1, "Revoked the token")],
)
@pytest.mark.slow
def test_a_pages_commands_start_a_server_and_use_it(tmp_path, page, index, shown):
    script = blocks(ROOT / "docs" / page, "sh")[index].replace(DEFAULT_ADDRESS, free_address())
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    result = run(["bash", "-ec", f"trap 'kill $!' EXIT\n{script}"], cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    assert shown in result.stdout


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_the_grpcurl_transcript_replays(tmp_path):
    (transcript,) = blocks(ROOT / "docs/protocol.md", "console")
    commands = [line[2:] for line in transcript.splitlines() if line.startswith("$ ")]
    printed = [line for line in transcript.splitlines() if not line.startswith("$ ")]
    with default_server() as address:
        result = run(["bash", "-c", "\n".join(commands).replace(DEFAULT_ADDRESS, address)], cwd=tmp_path)
    assert result.stdout.splitlines() == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
