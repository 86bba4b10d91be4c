"""The one way to carry state from step to step, for the float model and for every engine."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, shape_text
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.base.progress import Tick, silent
from npu_workbench.data.preprocessing import Preprocessing, assignments
from npu_workbench.data.samples import Port, Samples, flaw_in
from npu_workbench.data.state import fixed_values
from npu_workbench.engines.catalog import Engine
from npu_workbench.program.program import Program, StateWire


def state_wires(
    steps: Preprocessing, inputs: Sequence[Port], outputs: Sequence[str]
) -> tuple[StateWire, ...]:
    """What the settings `feedback` and `constants` say."""
    sources = assignments(steps.feedback)
    for output in sources.values():
        if output not in outputs:
            raise InputError(f"feedback: {unknown_name('output', output, outputs)}")
    first = fixed_values(steps, inputs)
    return tuple(StateWire(name, by, float(first[name].flat[0])) for name, by in sources.items())


class ClosedLoop:
    """An engine that feeds its own state, whatever a call gives for it."""

    def __init__(self, engine: Engine, inputs: Sequence[Port], wires: Sequence[StateWire]) -> None:
        self._engine, self._inputs, self._wires = engine, inputs, wires
        self._ports = {port.name: port for port in inputs}
        self.reset()

    @classmethod
    def of(cls, engine: Engine, program: Program) -> "ClosedLoop":
        return cls(engine, program.input_buffers, program.state)

    def reset(self) -> None:
        ports = (self._ports[wire.input] for wire in self._wires)
        self.state: Arrays = {
            port.name: np.full(port.shape, wire.first, port.dtype)
            for port, wire in zip(ports, self._wires, strict=True)
        }
        self._steps = 0

    def __call__(self, feed: Arrays) -> dict[str, Array]:
        outputs = self._engine({**feed, **self.state})
        self.state = {wire.input: self._fed_back(wire, outputs) for wire in self._wires}
        self._steps += 1
        return outputs

    def run(self, samples: Samples, tick: Tick = silent) -> Iterator[tuple[Arrays, Arrays]]:
        """Each sample's inputs and outputs. A sequence starts from the state of its sample."""
        for index, feed in enumerate(samples.feeds(self._inputs, tick)):
            if index in samples.starts:
                self.state = {name: feed[name] for name in self.state}
            yield {**feed, **self.state}, self(feed)

    def _fed_back(self, wire: StateWire, outputs: Arrays) -> Array:
        port, values = self._ports[wire.input], np.asarray(outputs[wire.output])
        if values.size != prod(port.shape):
            raise InputError(
                f"feedback: output '{wire.output}' is {shape_text(values.shape)}, which does not "
                f"fit input '{port.name}' of {shape_text(port.shape)}."
            )
        if flaw := flaw_in(values, port.dtype):
            raise InputError(f"feedback: output '{wire.output}' {flaw} after sample {self._steps}.")
        return values.astype(port.dtype).reshape(port.shape)
