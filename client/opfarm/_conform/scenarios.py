"""Cases of several steps: workspaces, executors, streams and events.

Each returns whether the device did right. Its source is printed as its own reproduction, so it may use only its
arguments, `np` and `opfarm`. All use IsClose, which the most families have. `x` and `y` are float32 arrays.
"""

from typing import Any

import numpy as np

import opfarm


def one_line_calls(session: opfarm.Session, x: Any, y: Any) -> bool:
    futures = [session.submit("aclnnIsClose", x[n : n + 99], y[:99], 0, 0, False) for n in range(16)]
    right = [np.array_equal(future.result(60), x[n : n + 99] == y[:99]) for n, future in enumerate(futures)]
    return all(right) and np.array_equal(session.isclose(x, y, 0, 0), x == y)


def own_workspace(session: opfarm.Session, x: Any, y: Any) -> bool:
    mask = session.upload(x == 0)
    size, executor = session.get_workspace_size(
        "aclnnIsClose", mask.as_strided([999], [1]), y[:999] == 0, 0, 0, False, mask.as_strided([999], [1], 1)
    )
    session.execute(executor, workspace=session.upload(np.full(size, 255, "uint8")))
    session.synchronize(60)
    return np.array_equal(mask.numpy()[1:1000], (x[:999] == 0) ^ (y[:999] != 0))


def short_workspace_is_refused(session: opfarm.Session, x: Any, y: Any) -> bool:
    mask = session.upload(x == 0)
    size, executor = session.get_workspace_size(
        "aclnnIsClose", mask.as_strided([999], [1]), y[:999] == 0, 0, 0, False, mask.as_strided([999], [1], 1)
    )
    if size == 0:
        return True
    try:
        session.execute(executor, workspace=session.empty(size - 1, "uint8"))
        session.synchronize(60)
    except (opfarm.OperatorError, opfarm.InvalidArgument):
        return np.array_equal(mask.numpy(), x == 0)
    return False


def empty_needs_no_workspace(session: opfarm.Session, x: Any, y: Any) -> bool:
    return session.get_workspace_size("aclnnIsClose", x[:0], y[:0], 0, 0, False, session.empty(0, "bool"))[0] == 0


def executor_runs_once(session: opfarm.Session, x: Any, y: Any) -> bool:
    _, executor = session.get_workspace_size("aclnnIsClose", x, y, 0, 0, False, session.empty(x.shape, "bool"))
    session.execute(executor)
    session.synchronize(60)
    try:
        session.execute(executor)
        session.synchronize(60)
    except opfarm.InvalidHandle:
        return True
    return False


def repeatable_executor(session: opfarm.Session, x: Any, y: Any) -> bool:
    a, out, right = session.upload(x), session.empty(x.shape, "bool"), []
    _, executor = session.get_workspace_size("aclnnIsClose", a, y, 0, 0, False, out, repeatable=True)
    for shift in range(3):
        a.copy_(np.roll(x, shift))
        session.execute(executor, session.stream())
        session.synchronize(60)
        right.append(np.array_equal(out.numpy(), np.roll(x, shift) == y))
    return all(right)


def one_stream_keeps_order(session: opfarm.Session, x: Any, y: Any) -> bool:
    stream, mask, wanted = session.stream(), session.upload(x == 0), x == 0
    for shift in range(8):
        other, out = np.roll(y, shift) == 0, session.empty(x.shape, "bool")
        session.execute(session.get_workspace_size("aclnnIsClose", mask, other, 0, 0, False, out)[1], stream)
        mask, wanted = out, wanted ^ ~other
    stream.synchronize(60)
    return np.array_equal(mask.numpy(), wanted)


def events_order_streams(session: opfarm.Session, x: Any, y: Any) -> bool:
    streams, mask, wanted, plans = [session.stream(), session.stream()], session.upload(x == 0), x == 0, []
    for shift in range(8):
        other, out = np.roll(y, shift) == 0, session.upload(np.zeros(x.shape, bool))
        plans.append(session.get_workspace_size("aclnnIsClose", mask, other, 0, 0, False, out)[1])
        mask, wanted = out, wanted ^ ~other
    for step, executor in enumerate(plans):
        session.execute(executor, streams[step % 2])
        event = streams[step % 2].record()
        streams[1 - step % 2].wait(event)
    event.synchronize(60)
    return np.array_equal(mask.numpy(), wanted)


def copies_wait_for_queued_work(session: opfarm.Session, x: Any, y: Any) -> bool:
    a, out, stream = session.upload(x), session.empty(x.shape, "bool"), session.stream()
    session.execute(session.get_workspace_size("aclnnIsClose", a, y, 0, 0, False, out)[1], stream)
    a.copy_(y)
    return np.array_equal(out.numpy(), x == y)


def release_waits_for_queued_work(session: opfarm.Session, x: Any, y: Any) -> bool:
    a, out, stream = session.upload(x), session.empty(x.shape, "bool"), session.stream()
    session.execute(session.get_workspace_size("aclnnIsClose", a, y, 0, 0, False, out)[1], stream)
    a.release()
    with session.upload(y):  # It would land in a's memory, were that freed early.
        stream.synchronize(60)
    return np.array_equal(out.numpy(), x == y)


SCENARIOS = (
    one_line_calls,
    own_workspace,
    short_workspace_is_refused,
    empty_needs_no_workspace,
    executor_runs_once,
    repeatable_executor,
    one_stream_keeps_order,
    events_order_streams,
    copies_wait_for_queued_work,
    release_waits_for_queued_work,
)
