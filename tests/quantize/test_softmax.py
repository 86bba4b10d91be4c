"""The table form of Softmax against onnxruntime's own, on the same integers."""

import numpy as np
import pytest

from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.program import ops
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.schemes import FINE, SCHEMES


@pytest.mark.parametrize(
    "scheme", [SCHEMES["mcu"], SCHEMES["cpu"], FINE], ids=["mcu", "cpu", "fine"]
)
@pytest.mark.parametrize("spread", [0.01, 3, 200])
@pytest.mark.parametrize(("opset", "axis"), [(11, 1), (13, 1), (18, -1), (21, 2)])
def test_it_is_as_close_as_float32_allows(scheme, spread, opset, axis):
    net = Net((1, 3, 4, 50), opset=opset)
    net.add("Softmax", axis=axis)
    rows = (spread * net.rows()).astype(np.float32)
    program = program_of(net, scheme, rows)
    softmax, feed = program.ops[-1], {"x": rows[:1]}
    assert isinstance(softmax, ops.Softmax)
    logits, found = (
        Emulator(program, softmax.inputs)(feed)[n] for n in (*softmax.inputs, net.last)
    )
    expected = net.in_onnxruntime()({"x": logits})[net.last]
    # Large logits are themselves rounded, which onnxruntime's exp magnifies.
    np.testing.assert_allclose(found, expected, rtol=1e-6 * max(spread, 4), atol=1e-12)
    np.testing.assert_array_equal(Reference(program)(feed)[net.last], found)
