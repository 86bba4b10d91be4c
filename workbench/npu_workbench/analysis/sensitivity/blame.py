"""Find each layer's error, and how much of it reaches the outputs.

A layer's own SQNR misleads: it hides narrow channels, and later layers may damp its error or
amplify it. So each error is also added to the float model, alone, and followed to the outputs.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from npu_workbench.analysis.sensitivity.disturbance import Disturbed
from npu_workbench.analysis.sensitivity.errors import LayerError
from npu_workbench.analysis.sensitivity.watch import Watch, stretch_of
from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.unrounded import Unrounded, WeightedOp
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import WEIGHTED, Kind, Layer
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.program.program import Program
from npu_workbench.tasks.catalog import task_of

FEWEST_SAMPLES, MOST_SAMPLES = 2, 256
# The float model runs twice a layer for each sample. Work is counted in MACs, or their like.
_WORK, _WORK_OF_A_VALUE, _WORK_OF_A_NODE = 2e11, 50, 2e5
_CHANGING_AXES = (Kind.MOVE, Kind.EMBEDDING, Kind.RECURRENT, Kind.MATMUL, Kind.REDUCE, Kind.OTHER)


def sample_indices(graph: Graph, layers: Sequence[Layer], available: int) -> list[int]:
    """As many as the model's size allows, spread evenly, since data is often sorted by class."""
    values = sum(max(prod(t.shape), 0) for node in graph.nodes for t in node.writes)
    run = sum(map(multiply_accumulates, graph.nodes)) + values * _WORK_OF_A_VALUE
    work = 2 * len(layers) * (run + len(graph.nodes) * _WORK_OF_A_NODE)
    count = min(max(int(_WORK / max(work, 1)), FEWEST_SAMPLES), MOST_SAMPLES, available)
    return [index * available // count for index in range(count)]


def measure_layers(
    graph: Graph,
    layers: Sequence[Layer],
    program: Program,
    samples: Samples,
    indices: Sequence[int],
    tick: Tick,
) -> tuple[LayerError, ...]:
    """Holds the tensors of one sample at a time."""
    watches = list(_watches(graph, layers, program))
    tensors = [watch.tensor for watch in watches]
    session = float_session(graph, [t for t in tensors if t.name in graph.producers])

    def in_float(index: int) -> Arrays:
        feed = samples.feed(index, graph.inputs)
        found = {**feed, **session(feed)}
        return {t.name: _finite(found[t.name]) for t in tensors}

    for index in indices:
        tick(0.0)
        exact = in_float(index)
        for watch in watches:
            watch.widen(exact[watch.tensor.name])

    probes = [watch.buffer.name for watch in watches if watch.buffer.name not in program.inputs]
    emulator = Emulator(program, probes)
    weighted = [(watch, watch.op) for watch in watches if watch.op]
    unrounded = Unrounded(program, [op for _, op in weighted])
    sources = [program.buffers[op.inputs[0]] for _, op in weighted]
    task = task_of(graph.outputs[0].shape, samples)
    disturbed = Disturbed(graph, [watch.tensor for watch in watches if watch.rounds], task)
    output_powers: Array = np.zeros(1)
    with np.errstate(all="ignore"):
        for done, index in enumerate(indices):
            exact, feed = in_float(index), samples.feed(index, program.input_buffers)
            stored = {**feed, **emulator(feed)}
            steps = [exact[s.tensor] * (stretch_of(s) / np.float32(s.grid.scale)) for s in sources]
            computed = dict(zip((watch for watch, _ in weighted), unrounded(steps), strict=True))
            output_powers = output_powers + disturbed.start(samples.feed(index, graph.inputs))
            for place, watch in enumerate(watches):
                if place % 16 == 0:
                    tick((done + place / len(watches)) / len(indices))
                name = watch.tensor.name
                errors = watch.add(exact[name], stored[watch.buffer.name], computed.get(watch))
                for cause, error in errors.items():
                    watch.at_output[cause] = watch.at_output[cause] + disturbed.noise(name, error)
        return tuple(watch.result(_origins(watch, graph), output_powers) for watch in watches)


def _watches(graph: Graph, layers: Sequence[Layer], program: Program) -> Iterator[Watch]:
    holders = program.holders
    weighted = {op.outputs[0]: op for op in program.ops if isinstance(op, WeightedOp)}
    axes: dict[str, int | None] = {}
    written = [(tensor, layer) for layer in layers for tensor in layer.outputs]
    for tensor, layer in [*((tensor, None) for tensor in graph.inputs), *written]:
        is_fixed = tensor.has_rank and min(tensor.shape, default=1) > 0
        if not (tensor.is_float and is_fixed and tensor.name in holders):
            continue
        op = weighted.get(holders[tensor.name].name)
        if layer and layer.kind in WEIGHTED:
            axes[tensor.name] = layer.channel_axis
        elif layer and layer.kind not in _CHANGING_AXES:
            source = layer.inputs[0]
            axes[tensor.name] = axes.get(source.name) if source.rank == tensor.rank else None
        yield Watch(tensor, layer, op, holders, axes.get(tensor.name))


def _origins(watch: Watch, graph: Graph) -> tuple[int, ...]:
    if watch.layer:
        return watch.layer.origins
    readers = graph.consumers.get(watch.tensor.name)
    return readers[0].origins if readers else ()


def _finite(values: Array) -> Array:
    values = np.asarray(values, np.float32)
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)
