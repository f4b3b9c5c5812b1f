"""A CPU never stands in for a card unless that was asked for."""

import os
import shutil
import subprocess

import pytest

import opfarm
from opfarm_proto import chips
from servers import OPFARM, PATIENCE, ServerProcess
from standin import StandIn


def refusal(environment, *flags):
    command = [*OPFARM, "serve", "--listen", "127.0.0.1:0", *flags]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 3, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("chip", "soc"),
    {
        "Ascend950PR_9599": "950",
        "Ascend910_9589": "950",
        "Ascend910_9391": "a3",
        "Ascend910B1": "a2",
        "Ascend910B2C": "a2",
        "Ascend910B4-1": "a2",
        "Ascend910B": "910",
        "Ascend910ProB": "910",
        "Ascend310P3": "310p",
        "Ascend310B4": "310b",
        "Ascend610": "",
    }.items(),
)
def test_a_chips_name_gives_its_family(chip, soc):
    assert chips.family_of_chip(chip) == soc


@pytest.mark.parametrize("backend", ["cpu", "ascend"])
def test_auto_takes_the_card_if_there_is_one_and_says_when_it_takes_the_cpu(tmp_path, backend):
    server = ServerProcess(env=os.environ | (StandIn(tmp_path).env if backend == "ascend" else {}))
    try:
        with server.connect() as session:
            assert session.device.backend == backend
        assert ("no sign of an Ascend device" in server.log) == (backend == "cpu")
    finally:
        server.stop()


def test_auto_fails_where_a_card_is_passed_in_but_cann_is_not_sourced():
    message = refusal({"ASCEND_VISIBLE_DEVICES": "0"})
    assert "ASCEND_VISIBLE_DEVICES is set" in message
    assert "set_env.sh" in message


def test_asking_for_ascend_without_cann_names_where_it_looked():
    with pytest.raises(opfarm.Unavailable, match=r"CANN was not found.*ASCEND_HOME_PATH.*/usr/local/Ascend/cann"):
        opfarm.connect(backend="ascend")


def test_a_private_server_can_use_the_card(tmp_path, monkeypatch):
    cann = StandIn(tmp_path)
    for name, value in cann.env.items():
        monkeypatch.setenv(name, value)
    with opfarm.connect(backend="ascend") as session:
        assert (session.device.backend, session.device.chip) == ("ascend", "Ascend910B3")
        assert session.eq([1, 2], 2).tolist() == [False, True]
    assert cann.calls("aclFinalize") == cann.calls("aclInit") > 0
    assert cann.violations() == []
    with pytest.raises(opfarm.ImpossibleRequest, match="950"):
        opfarm.connect(backend="ascend", soc="950")


@pytest.mark.parametrize(
    ("removed", "cause"),
    [
        ("libopapi_math.so", "older than 8.5"),
        ("libopapi*.so", "operator package"),
        ("libacl_rt.so", "no libacl_rt.so"),
    ],
)
def test_an_incomplete_install_is_refused_with_its_cause(tmp_path, removed, cause):
    cann, home = StandIn(tmp_path), tmp_path / "home"
    shutil.copytree(cann.home, home)
    for library in (home / "lib64").glob(removed):
        library.unlink()
    assert cause in refusal(cann.env | {"ASCEND_HOME_PATH": str(home)})
    assert cann.violations() == []


def test_link_stubs_are_never_loaded(tmp_path):
    cann = StandIn(tmp_path)
    shutil.copytree(cann.home / "lib64", tmp_path / "home/lib64")
    (tmp_path / "home/lib64/libacl_rt.so").unlink()
    (tmp_path / "home/lib64/libacl_rt.so").symlink_to(cann.home / "devlib/libacl_rt.so")
    assert "link stubs" in refusal(cann.env | {"ASCEND_HOME_PATH": str(tmp_path / "home")})


def test_an_old_release_is_refused_with_its_version(tmp_path):
    assert "older than 8.5 (it is 8.3.RC1)" in refusal(StandIn(tmp_path, version="8.3.RC1").env)


def test_a_card_that_will_not_open_is_refused_with_canns_text(tmp_path):
    cann = StandIn(tmp_path)
    cann.fail_call("aclrtSetDevice", 107001, times=100)
    message = refusal(cann.env)
    assert all(part in message for part in ("injected", "107001", "HwHiAiUser"))
    assert cann.violations() == []
