"""What the Ascend back end asks of CANN."""

import numpy as np
import pytest

import opfarm


def test_a_steady_loop_allocates_nothing(cann, card):
    a = np.arange(5000, dtype="float32")

    def lap():
        assert card.isclose(a, a).all()
        card.synchronize()

    counts = []
    for _ in range(2):
        for _ in range(30):
            lap()
        counts.append([cann.calls(name) for name in ("aclrtMalloc", "aclrtFree")])
    assert counts[0] == counts[1]


def test_a_view_goes_to_cann_without_a_copy(cann, card):
    x = card.upload(np.arange(12, dtype="int32"))
    out = card.upload(np.zeros((4, 3), bool))
    card.synchronize()
    copies = [cann.calls(name) for name in ("aclrtMemcpy", "aclrtMemcpyAsync")]
    card.eq(x.as_strided((4, 3), (1, 4)), x.as_strided((4, 3), (3, 1)), out=out)
    card.synchronize()
    assert [cann.calls(name) for name in ("aclrtMemcpy", "aclrtMemcpyAsync")] == copies
    assert np.array_equal(out.numpy(), np.arange(12).reshape(4, 3) == np.arange(12).reshape(3, 4).T)


def test_a_large_transposed_view_is_read_and_written_in_few_copies(cann, card):
    a = np.arange(2048 * 1024, dtype="int32").reshape(2048, 1024)
    x = card.empty(a.size, "int32")
    before = cann.calls("aclrtMemcpy")
    view = x.as_strided(a.shape, (1, 2048)).copy_(a)
    assert np.array_equal(view.numpy(), a)
    assert cann.calls("aclrtMemcpy") - before <= a.nbytes >> 20
    assert np.array_equal(x.numpy(), a.T.ravel())


def test_a_sparse_view_is_read_and_written_around_its_gaps(card):
    expected = np.arange(1 << 22, dtype="int32").reshape(16, -1)
    x = card.upload(expected)
    columns = x.as_strided((3, 16), (2, 1 << 18), 5).copy_(-np.arange(48).reshape(3, 16))
    expected[:, 5:11:2] = -np.arange(48).reshape(3, 16).T
    assert np.array_equal(columns.numpy(), expected[:, 5:11:2].T)
    assert np.array_equal(x.numpy(), expected)


@pytest.mark.parametrize("refused", [False, True])
def test_a_repeatable_executor_is_planned_once_unless_cann_refuses(own_standin, refused):
    cann, server = own_standin(refuse_repeatable=refused)
    with server.connect() as session:
        x, out = session.upload([0, 0]), session.empty(2, "bool")
        before = cann.calls("aclnnEqTensorGetWorkspaceSize")
        _, executor = session.get_workspace_size("aclnnEqTensor", x, [1, 2], out, repeatable=True)
        for value in (1, 2, 3):
            x.copy_(value)
            session.execute(executor)
            assert out.numpy().tolist() == [value == 1, value == 2]
        assert cann.calls("aclnnEqTensorGetWorkspaceSize") - before == (3 if refused else 1)


def test_cann_has_the_last_word_on_a_chip_that_we_do_not_know(own_standin):
    _, server = own_standin(soc_name="Ascend990X", version="9.1.0")
    with server.connect() as session:
        device = session.device
        assert (device.backend, device.soc, device.chip, device.cann_version) == ("ascend", "", "Ascend990X", "9.1.0")
        assert session.eq(np.uint16([1, 2]), np.uint16([1, 3])).tolist() == [True, False]
        with pytest.raises(opfarm.OperatorError, match="tolerance"):
            session.isclose(1.0, 1.0, rtol=-1)
