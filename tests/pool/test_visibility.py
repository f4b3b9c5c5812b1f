"""Status, metrics and the log."""

import json
import os
import re
import signal
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

import opfarm
from opfarm_proto.v1 import pool_pb2 as pb
from servers import PATIENCE, until

HOSTILE = '[/bold]\x1b[2J\x9b\u202e\n{"event": "fault"}'


def test_status_shows_memory_holders_and_the_queue(farm, monkeypatch):
    farm.only(1)
    monkeypatch.setenv("CI_JOB_URL", "https://ci.example/7")
    with farm.connect(exclusive=True) as session:
        _tensor = session.empty(1 << 20, "uint8")
        waiter = farm.queue(priority=3)
        until(lambda: farm.device(1).memory_used)
        status, table = json.loads(farm.run("status", "--json").stdout), farm.run("status", COLUMNS="200").stdout
    waiter.result(PATIENCE).close()
    (holder,), (queued,) = status["holders"], status["queue"]
    assert (holder["kind"], holder["devices"], holder["memory_used"]) == ("exclusive", [1], 1 << 20)
    assert (holder["holder"]["job"], holder["holder"]["pid"]) == ("https://ci.example/7", os.getpid())
    assert (queued["state"], queued["priority"]) == ("waiting", 3)
    assert [each["drained"] for each in status["devices"]] == [True, False, True, True]
    for text in ("ready, drained", "1 MiB of 256 MiB", "exclusive", "https://ci.example/7", "Waited"):
        assert text in table


def test_a_holders_words_cannot_steer_a_terminal_or_forge_a_log_line(farm):
    faults = farm.events("fault")
    call = farm.stub.OpenSession(pb.OpenSessionRequest(holder={"user": HOSTILE, "job": HOSTILE * 999, "token": "root"}))
    next(call)
    table = farm.run("status", COLUMNS="600").stdout
    call.cancel()
    assert "[/bold]?[2J" in table
    assert table.replace("\n", "").isprintable()
    grant = farm.events("grant")[-1]
    assert (len(grant["job"]), grant["token"]) == (200, "")
    assert farm.events("fault") == faults


def test_watch_follows_the_pool_until_ctrl_c(farm):
    def restore_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with farm.start("status", "--watch", "--json", preexec_fn=restore_ctrl_c) as watcher:
        assert json.loads(watcher.stdout.readline())["holders"] == []
        with farm.connect():
            until(lambda: json.loads(watcher.stdout.readline())["holders"])
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(PATIENCE) == 0


def test_each_grant_and_release_is_one_json_line(farm):
    before = len(farm.events("grant", "release"))
    farm.connect(exclusive=True).close()
    until(farm.is_idle)
    grant, release = farm.events("grant", "release")[before:]
    assert (grant["event"], grant["kind"], grant["devices"], grant["pid"]) == ("grant", "exclusive", [0], os.getpid())
    assert (release["event"], release["lease"], release["cause"]) == ("release", grant["lease"], "its holder has gone")


def test_metrics_count_events_and_show_devices(farm):
    def scrape():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(re.search(r"metrics are at (\S+)", farm.log)[1]) as page:
            families = text_string_to_metric_families(page.read().decode())
        return {" ".join([each.name, *each.labels.values()]): each.value for one in families for each in one.samples}

    farm.only(2)
    before = scrape()
    with farm.connect(exclusive=True):
        with pytest.raises(opfarm.PoolTimeout):
            farm.connect(wait=0)
        with pytest.raises(opfarm.ImpossibleRequest):
            farm.connect(soc="910")
        after = scrape()
    for name in ("grants", "timeouts", "refusals"):
        assert after[f"opfarm_{name}_total"] == before[f"opfarm_{name}_total"] + 1
    for name in ("serving", "device_holders 2", "device_drained 0", "device_state 2 ready"):
        assert after[f"opfarm_{name}"] == 1
