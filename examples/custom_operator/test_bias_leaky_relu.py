import numpy as np
import pytest

pytestmark = pytest.mark.opfarm(exclusive=True)


def test_only_negative_values_are_scaled(opfarm_module_session):
    session = opfarm_module_session
    x, out = session.upload([-8, 0, 3], "float32"), session.empty(3, "float32")
    session.run("aclnnBiasLeakyRelu", x, None, 0.25, out)
    session.assert_close(out, np.float32([-2, 0, 3]))


def test_the_bias_is_added_to_each_row_first(opfarm_module_session):
    session = opfarm_module_session
    x, bias = session.upload([[1, 2], [-3, 9]], "float32"), session.upload([1, -6], "float32")
    out = session.empty((2, 2), "float32")
    session.run("aclnnBiasLeakyRelu", x=x, biasOptional=bias, slope=0.5, out=out)
    session.assert_close(out, np.float32([[2, -2], [-1, 3]]))
