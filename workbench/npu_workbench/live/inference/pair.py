"""The emulator and the float model side by side, and what is shown of their outputs."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.annotations import Boxes, Framing
from npu_workbench.data.features.decision import DecisionRule
from npu_workbench.data.samples import Port
from npu_workbench.data.state import fixed_values
from npu_workbench.live.inference.stack import emulator_stack, float_stack
from npu_workbench.live.inference.taps import Shown, Tap
from npu_workbench.live.signals import MOST_ELEMENTS, Channel, Origin, Role, Trace
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.classification import Classification
from npu_workbench.tasks.detection.boxes import CONFIDENT
from npu_workbench.tasks.detection.task import Detection
from npu_workbench.tasks.results import Result
from npu_workbench.tasks.task import PictureTask

MOST_TAPS = 16
HOST_BASIS = "measured in the emulator on this computer, not on the target"


class ModelInputs:
    """Which of a network's inputs take data, and what the others hold."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._ports = pipeline.network.inputs
        self._fixed = fixed_values(pipeline.data.preprocessing, self._ports)
        self.fed = [port for port in self._ports if port.name not in self._fixed]
        if not self.fed:
            raise InputError("The model has no input that is left to take a signal.")

    def rows(self, fed: Arrays) -> Arrays:
        """Of every input, in its type and shape, with state as it is when a sequence starts."""
        count = len(fed[self.fed[0].name])
        rows = {name: np.repeat(row[None], count, 0) for name, row in self._fixed.items()}
        return {port.name: _in_type({**rows, **fed}[port.name], port) for port in self._ports}


def _in_type(values: Array, port: Port) -> Array:
    """A live signal cannot be refused for leaving the type's range, so it saturates."""
    if np.dtype(port.dtype).kind in "iu" and values.dtype != port.dtype:
        limits = np.iinfo(port.dtype)
        values = np.rint(values).clip(limits.min, limits.max)
    with np.errstate(over="ignore"):
        return np.asarray(values, port.dtype).reshape(len(values), *port.shape)


def classes_of(pipeline: Pipeline) -> tuple[str, ...]:
    in_data = pipeline.evaluation.classes if pipeline.has_data else ()
    return in_data or pipeline.data.preprocessing.classes


class ModelPair:
    """Both get the same inputs, and each carries its own state and makes its own decisions."""

    def __init__(self, pipeline: Pipeline, probes: Sequence[str] = ()) -> None:
        self._network, self._program = pipeline.network, pipeline.program
        steps = pipeline.data.preprocessing
        self._task = pipeline.data.task
        truth = pipeline.evaluation.truth if pipeline.has_data else None
        has_labels = truth is not None and truth.dtype.kind in "biu" and truth.size == len(truth)
        self._has_classes, self._rule = (
            bool(classes_of(pipeline)) or has_labels,
            DecisionRule.of(steps),
        )
        self.has_memory = bool(self._program.state or (self._rule and self._rule.smoothing > 1))
        self.taps: list[Tap] = []
        """Of the outputs. A shape that the file leaves open is known only from the first result."""
        self._start_engines(probes)

    def probe(self, probes: Sequence[str]) -> None:
        """The state goes on."""
        if tuple(probes) != self._asked:
            states = self.emulator.loop.state, self.float_model.loop.state
            self._start_engines(probes)
            self.emulator.loop.state, self.float_model.loop.state = states

    def restart(self) -> None:
        self.emulator.loop.reset()
        self.float_model.loop.reset()
        for tap in self.taps:
            tap.restart()

    def show(
        self, shown: Shown, times: Array, period: float, emulated: Arrays, in_float: Arrays
    ) -> None:
        if isinstance(self._task, Detection):
            self._count_boxes(shown, times, emulated, in_float)
        else:
            self.taps = self.taps or self._taps_for(in_float)
        for tap in self.taps:
            tap.compare(shown, times, period, emulated[tap.name], in_float[tap.name])
        for tap, buffer in self._probes:
            real = buffer.real(emulated[buffer.name].reshape(-1, *buffer.shape[1:]))
            found = real.reshape(in_float[tap.name].shape)
            tap.compare(shown, times, period, found, in_float[tap.name])

    def result(self, outputs: Arrays, index: int, framing: Framing | None) -> Result:
        """Of one of the rows."""
        return self._task.result({name: rows[index] for name, rows in outputs.items()}, framing)

    @property
    def reads_pictures(self) -> bool:
        return isinstance(self._task, PictureTask)

    def _count_boxes(self, shown: Shown, times: Array, emulated: Arrays, in_float: Arrays) -> None:
        """A detector's raw outputs say nothing to the eye."""
        for origin, outputs in ((Origin.EMULATOR, emulated), (Origin.FLOAT, in_float)):
            results = (self.result(outputs, index, None) for index in range(len(times)))
            scores = [result.scores for result in results if isinstance(result, Boxes)]
            values = np.array([[(each >= CONFIDENT).sum()] for each in scores], np.float32)
            channel = Channel(f"boxes ({origin})", "", Role.OUTPUT, origin, "boxes")
            shown.traces.append(Trace((channel,), times, values))

    def _start_engines(self, probes: Sequence[str]) -> None:
        network, holders = self._network, self._program.holders
        ports = {port.name for port in (*network.inputs, *network.outputs)}
        self._asked, inner = tuple(probes), [n for n in dict.fromkeys(probes) if n not in ports]
        known = [
            name
            for name in inner
            if name in holders and name in network.tensors and network.tensors[name].is_static
        ]
        self.unknown_probes = [name for name in inner if name not in known]
        self._probes = [(Tap(n, network.tensors[n].shape, Role.PROBE), holders[n]) for n in known]
        self.emulator = emulator_stack(self._program, [buffer.name for _, buffer in self._probes])
        self.float_model = float_stack(network, known, self._program.state)

    def _taps_for(self, outputs: Arrays) -> list[Tap]:
        fed_back = {wire.output for wire in self._program.state}
        taps: list[Tap] = []
        for port in [port for port in self._network.outputs if port.name not in fed_back]:
            shape = outputs[port.name].shape[1:]
            task = task_of(shape, None) if taps else self._task
            role = (
                self._role_of(port.name, shape) if isinstance(task, Classification) else Role.OUTPUT
            )
            decides = not taps and (role is Role.SCORE or prod(shape) == 1)
            taps.append(Tap(port.name, shape, role, self._rule if decides else None))
        return taps[:MOST_TAPS]

    def _role_of(self, output: str, shape: Shape) -> Role:
        """A long vector is taken for a waveform, unless there is a sign of classes."""
        if prod(shape) < 2:
            return Role.OUTPUT
        producer = self._network.producers.get(output)
        is_softmax = producer is not None and producer.op == "Softmax"
        is_short = prod(shape) <= MOST_ELEMENTS
        return Role.SCORE if is_softmax or self._has_classes or is_short else Role.OUTPUT
