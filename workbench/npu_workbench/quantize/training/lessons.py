"""What the network learns from: the labels where there are some, and the float model."""

from collections.abc import Iterable, Mapping
from math import cos, pi, prod, sin

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from npu_workbench.base.arrays import Array, Arrays, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.base.wording import byte_text
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program.program import Program
from npu_workbench.quantize.training.network import TrainedNetwork
from npu_workbench.tasks.anomaly import Anomaly
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.classification import Classification, class_labels

MOST_BYTES = 2**31
"""Of inputs and targets, which training holds in memory."""
_BLEND_ANGLES = (-pi / 4, pi / 2)
_DISTRUST = 6
"""How fast the float model loses its say as it gets labels wrong: half of it at 89 % right."""

Batch = Mapping[str, Tensor]
"""By the program's buffers."""


class Lessons:
    """Regression targets replace the float model's first output. Class labels are learnt beside
    it, as they alone would let the scores drift to any size."""

    def __init__(
        self, graph: Graph, program: Program, network: TrainedNetwork, samples: Samples, tick: Tick
    ) -> None:
        self._network, self._ports, self._output = network, graph.inputs, program.outputs[0]
        # What a final Softmax has squashed is better learnt from before it.
        self._goals = dict(network.logits_of(name) or (name, ()) for name in program.outputs)
        self._tensors = {
            name: graph.tensors[program.buffers[name].tensor]
            for name in (*program.inputs, self._output, *self._goals)
        }
        size = 4 * len(samples) * sum(tensor.size for tensor in self._tensors.values())
        if size > MOST_BYTES:
            raise InputError(
                f"Fine-tuning holds its data in memory, and takes up to {byte_text(MOST_BYTES)}. "
                f"These {len(samples):,} samples need {byte_text(size)}."
            )
        self._float_model = float_session(graph, [self._tensors[name] for name in self._goals])
        self._rows = self._in_float(samples.feeds(graph.inputs, tick), len(samples))
        inputs = {port.name: self._rows[port.name] for port in self._ports}
        self._spans = {name: (x.amin(0), x.mean(0), x.amax(0)) for name, x in inputs.items()}
        self._classes: Tensor | None = None
        self._has_targets, self._trust = False, 1.0
        self.teacher, self.score_name, self.score_unit = "the float model", "Output SQNR", "dB"
        task = task_of(self._tensors[self._output].shape, samples)
        # An anomaly detector has never been taught its labels.
        if samples.truth is not None and not isinstance(task, Anomaly):
            self._take_labels(samples.truth, isinstance(task, Classification) and task.scores > 1)
        self._powers = {
            name: float(_centred(self._rows[name], axes).square().mean()) or 1.0
            for name, axes in self._goals.items()
        }

    def attempt(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The network's loss on these samples, and its first output."""
        wanted = {name: values[rows] for name, values in self._rows.items()}
        found = self._run(wanted)
        loss = self._error(found, wanted)
        if self._classes is not None:
            scores = found[next(iter(self._goals))].flatten(1)
            loss = loss + functional.cross_entropy(scores, self._classes[rows])
        return loss, found[self._output]

    def practise(self, rows: Tensor, taught: Tensor) -> Tensor:
        """The loss to learn from. The float model answers any input, so it is asked about new
        blends of the taught samples, which cannot be learnt by heart."""
        if self._has_targets:
            return self.attempt(rows)[0]
        blends = self._blends(rows if self._classes is not None else rows.repeat(2), taught)
        loss = self._error(self._run(blends), blends)
        return loss if self._classes is None else (loss + self.attempt(rows)[0]) / 2

    def score(self, answers: Tensor, rows: Tensor) -> float:
        if self._classes is not None:
            is_right = answers.flatten(1).argmax(1) == self._classes[rows]
            return 100 * float(is_right.double().mean())
        wanted = self._rows[self._output][rows].double()
        if self._has_targets:
            return float((answers - wanted).abs().mean())
        signal, noise = (x.square().sum().clamp(min=1e-30) for x in (wanted, answers - wanted))
        return float(10 * torch.log10(signal / noise))

    def _blends(self, rows: Tensor, taught: Tensor) -> Batch:
        """Turned about the mean, as an average of two samples would be tamer than either."""
        others = taught[torch.randint(len(taught), rows.shape)]
        angles = torch.empty(len(rows)).uniform_(*_BLEND_ANGLES)

        def blend(port: str, a: int, b: int, angle: float) -> Tensor:
            x, (least, mean, most) = self._rows[port], self._spans[port]
            turned = mean + cos(angle) * (x[a] - mean) + sin(angle) * (x[b] - mean)
            return turned.clamp(least, most)

        feeds = (
            {port.name: blend(port.name, *mix).numpy().astype(port.dtype) for port in self._ports}
            for mix in zip(rows.tolist(), others.tolist(), angles.tolist(), strict=True)
        )
        return self._in_float(feeds, len(rows))

    def _run(self, batch: Batch) -> Batch:
        return self._network.forward({port.name: batch[port.name] for port in self._ports})

    def _error(self, found: Batch, wanted: Batch) -> Tensor:
        errors = [
            _centred(found[name] - wanted[name], axes).square().mean() / self._powers[name]
            for name, axes in self._goals.items()
        ]
        return self._trust * torch.stack(errors).sum()

    def _in_float(self, feeds: Iterable[Arrays], count: int) -> dict[str, Tensor]:
        rows = {name: torch.empty(count, *tensor.shape) for name, tensor in self._tensors.items()}
        for index, feed in enumerate(feeds):
            values = {**feed, **self._float_model(feed)}
            for name, tensor in self._tensors.items():
                rows[name][index] = torch.tensor(values[tensor.name])
        return rows

    def _take_labels(self, truth: Array, are_classes: bool) -> None:
        shape = self._tensors[self._output].shape
        classes = class_labels(truth) if are_classes else None
        if classes is not None:
            if classes.min() < 0 or classes.max() >= prod(shape):
                raise InputError(
                    f"The labels run from {classes.min():g} to {classes.max():g}, but "
                    f"'{self._output}' scores the classes 0 to {prod(shape) - 1}."
                )
            self._classes = torch.tensor(classes.astype(np.int64))
            share_right = self.score(self._rows[self._output], torch.arange(len(truth))) / 100
            self._trust = share_right**_DISTRUST
            self.teacher = "the labels, and the float model's scores"
            self.score_name, self.score_unit = "Top-1 accuracy", "%"
        elif truth[0].size == prod(shape):
            self._rows[self._output] = torch.tensor(truth.astype(np.float32)).reshape(-1, *shape)
            _, *others = self._goals.items()
            self._goals, self._has_targets = {self._output: ()} | dict(others), True
            self.teacher, self.score_name, self.score_unit = "the labels", "Mean absolute error", ""
        else:
            raise InputError(
                f"The labels hold {truth[0].size:,} values a sample. They are neither classes nor "
                f"targets for '{self._output}', which has {prod(shape):,}."
            )


def _centred(values: Tensor, softmax_axes: Shape) -> Tensor:
    """A Softmax does not see what all of its inputs have in common."""
    return values - values.mean(softmax_axes, keepdim=True) if softmax_axes else values
