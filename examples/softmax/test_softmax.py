import numpy as np
import pytest
from softmax import softmax

LOGITS = np.random.default_rng(0).normal(size=(64, 128)).astype(np.float32)


def reference(logits):
    weights = np.exp(logits.astype(np.float64))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(logits.dtype)


@pytest.fixture(scope="module")
def golden(opfarm_module_session):
    """Uploaded once, and compared with many times."""
    return opfarm_module_session.upload(reference(LOGITS))


@pytest.mark.parametrize("shift", [0, -30, 100])
def test_a_shift_changes_nothing(opfarm_module_session, golden, shift):
    assert opfarm_module_session.isclose(softmax(LOGITS + np.float32(shift)), golden, rtol=1e-4).all()


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-5), ("float16", 2e-3)])
def test_it_is_close_to_the_reference(opfarm_session, dtype, rtol):
    logits = LOGITS.astype(dtype)
    assert opfarm_session.isclose(softmax(logits), reference(logits), rtol=rtol, atol=1e-6).all()


@pytest.mark.opfarm(soc=["a2", "a3"])
def test_it_is_the_same_each_time(opfarm_session):
    assert opfarm_session.precision_compare(softmax(LOGITS), softmax(LOGITS))


@pytest.mark.opfarm(exclusive=True)
def test_a_masked_logit_gets_no_weight(opfarm_session):
    masked = np.where(LOGITS < -1, -np.inf, LOGITS)
    assert np.array_equal(opfarm_session.eq(softmax(masked), 0), LOGITS < -1)
