"""The C of a stateful model carries its own state, as the engines' closed loop does."""

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.codegen.coverage import NotCovered
from npu_workbench.codegen.host import HostProgram
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.program.program import StateWire
from tests.support.nets import Net
from tests.support.projects import quantized_on
from tests.support.schemes import SCHEMES

pytestmark = pytest.mark.usefixtures("sanitized")
SIGNAL = [0.5, -1.0, 0.25, 0.75]
DRIVER = """
#include <stdio.h>
#include "model_nn.h"
int main(void) {
    const float signal[] = {0.5f, -1.0f, 0.25f, 0.75f};
    for (int sequence = 0; sequence < 2; ++sequence, model_reset()) {
        for (int i = 0; i < 4; ++i) {
            float y[3];
            model_step(signal + i, y);
            printf("%.9g %.9g %.9g\\n", y[0], y[1], y[2]);
        }
    }
    return 0;
}
"""


def leaky_sum(has_readout):
    net = Net((1, 1))
    state = net.node("Add", "x", net.node("Mul", net.input("h", (1, 3)), [0.5, 0.9, -0.7]))
    outputs = [net.add("Tanh"), state] if has_readout else [state]
    rows = {"x": net.rows(), "h": 2 * net.random.normal(size=(8, 3)).astype(np.float32)}
    program = quantized_on(net.graph(*outputs).pruned(), SCHEMES["cpu"], Samples(rows))
    return replace(program, state=(StateWire("h", state, first=1.5),))


@pytest.mark.parametrize("has_readout", [True, False], ids=["a readout", "only its state"])
def test_steps_follow_the_closed_loop_and_start_again_after_a_reset(has_readout):
    program = leaky_sum(has_readout)
    loop = ClosedLoop.of(Emulator(program), program)
    expected = [loop({"x": np.float32([[x]])})[program.outputs[0]][0] for x in SIGNAL]
    code = generate_c(program, COptions())
    printed = HostProgram(code.files | {"main.c": DRIVER}, [*code.library, "main.c"]).run()
    np.testing.assert_array_equal(np.float32(printed.split()).reshape(8, 3), expected * 2)
    assert code.memory.state.bytes == 12


def test_state_that_does_not_fit_is_refused_by_name():
    program = leaky_sum(True)
    with pytest.raises(NotCovered, match="another type or size than input 'x'"):
        generate_c(replace(program, state=(StateWire("x", program.outputs[0]),)), COptions())
