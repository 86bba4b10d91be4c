"""The emulator and the float model, each run on many samples and with its own state."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from msgspec.structs import replace as amend

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.data.samples import Port
from npu_workbench.engines.catalog import Engine
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.writer import float_session, to_onnx
from npu_workbench.program.program import Program, StateWire

_LARGEST_STACKED_INPUT = 64
"""With more values, an inference takes long enough for the cost of a call not to matter."""
_TRIAL_ROWS = 7


class Stack:
    """Takes and gives tensors with one sample a row, each row in the tensor's whole shape."""

    def __init__(
        self,
        single: Engine,
        stacked: Callable[[], Engine],
        ports: Sequence[Port],
        wires: Sequence[StateWire],
    ) -> None:
        self.loop = ClosedLoop(single, ports, wires)
        self._ports = {port.name: port for port in ports}
        is_small = sum(prod(port.shape) for port in ports) <= _LARGEST_STACKED_INPUT
        has_batch = all(port.shape[:1] == (1,) for port in ports)
        self._stacked = self._proved(stacked) if is_small and has_batch and not wires else None

    def __call__(self, rows: Arrays) -> dict[str, Array]:
        return _at_once(self._stacked, rows) if self._stacked else self._one_by_one(rows)

    def _one_by_one(self, rows: Arrays) -> dict[str, Array]:
        results = [
            self.loop(dict(zip(rows, map(np.asarray, values), strict=True)))
            for values in zip(*rows.values(), strict=True)
        ]
        return {name: _padded([each[name] for each in results]) for name in results[0]}

    def _proved(self, stacked: Callable[[], Engine]) -> Engine | None:
        """Nothing says that a model keeps the rows of a batch apart, so that is tried."""
        random = np.random.default_rng(0)
        rows = {
            name: (3 * random.normal(size=(_TRIAL_ROWS, *port.shape))).astype(port.dtype)
            for name, port in self._ports.items()
        }
        try:
            model = stacked()
            found, expected = _at_once(model, rows), self._one_by_one(rows)
        except InputError:
            return None
        agrees = all(
            found[name].shape == values.shape and np.allclose(found[name], values, 1e-5, 1e-6)
            for name, values in expected.items()
        )
        return model if agrees else None


def emulator_stack(program: Program, buffers: Sequence[str]) -> Stack:
    def stacked() -> Engine:
        freed = {
            name: amend(buffer, shape=(-1, *buffer.shape[1:])) if buffer.shape else buffer
            for name, buffer in program.buffers.items()
        }
        return Emulator(amend(program, buffers=freed), buffers)

    return Stack(Emulator(program, buffers), stacked, program.input_buffers, program.state)


def float_stack(network: Graph, probes: Sequence[str], wires: Sequence[StateWire]) -> Stack:
    graph = replace(network, outputs=(*network.outputs, *(network.tensors[p] for p in probes)))

    def stacked() -> Engine:
        model = to_onnx(graph)
        del model.graph.value_info[:]
        for port in (*model.graph.input, *model.graph.output):
            port.type.tensor_type.ClearField("shape")
        return OnnxSession(model.SerializeToString(), one_thread=True)

    return Stack(float_session(graph), stacked, network.inputs, wires)


def _at_once(model: Engine, rows: Arrays) -> dict[str, Array]:
    outputs = model({name: values[:, 0] for name, values in rows.items()})
    return {name: np.atleast_1d(values)[:, None] for name, values in outputs.items()}


def _padded(results: Sequence[Array]) -> Array:
    """An output whose size depends on the data is flattened, and filled up with NaN."""
    if all(each.shape == results[0].shape for each in results):
        return np.array(results)
    rows = np.full((len(results), max(each.size for each in results)), np.nan)
    for row, each in zip(rows, results, strict=True):
        row[: each.size] = each.ravel()
    return rows
