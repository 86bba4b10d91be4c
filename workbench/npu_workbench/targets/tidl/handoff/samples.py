"""The samples that a hand-off stores, for the compiled model to be tried on."""

import io
from math import prod

import numpy as np

from npu_workbench.base.arrays import Arrays
from npu_workbench.program.program import Program
from npu_workbench.targets.vendor.handoff import Emulation

MOST_SAMPLES, MOST_BYTES = 500, 2**25
"""The bytes are those of the inputs and outputs together, in float32."""
_MOST_MACS = 50_000_000_000


def stored_samples(emulation: Emulation, program: Program) -> list[Arrays]:
    ports = (program.buffers[name] for name in (*program.inputs, *program.outputs))
    size = 4 * sum(abs(prod(port.shape)) for port in ports)
    macs = sum(work.macs for work in emulation.work)
    count = min(MOST_SAMPLES, MOST_BYTES // max(size, 1), _MOST_MACS // max(macs, 1))
    return list(emulation.samples.spread(max(count, 1)).feeds(program.input_buffers))


def as_npz(*samples: Arrays) -> bytes:
    """TI's loader matches arrays to inputs by their order, so no name has to become a key."""
    buffer = io.BytesIO()
    np.savez(buffer, *(values for sample in samples for values in sample.values()))
    return buffer.getvalue()
