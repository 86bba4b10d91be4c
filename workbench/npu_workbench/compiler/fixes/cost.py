"""What a fix costs in time and memory, from the layers that it changes."""

from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import Latency, PlacedNode, estimate_latency, work_of
from npu_workbench.analysis.cost.memory import Capacity, Memory, tensor_memory
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.fixes.results import FixCost
from npu_workbench.compiler.stages.network import OpenModel
from npu_workbench.compiler.stages.placement import Placing, shown_verdicts
from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.operators import NO_OPS, RESHAPES, multiply_accumulates
from npu_workbench.placement.verdicts import Placement, by_origin
from npu_workbench.quantize.exchange.stand_in import stand_in_program

_VIEWS = RESHAPES | NO_OPS | QUANTIZERS


@dataclass(frozen=True)
class _Needs:
    macs: int
    memory: Memory
    latency: Latency | None

    @property
    def untimed(self) -> set[tuple[int, ...]]:
        layers = self.latency.layers if self.latency else ()
        return {layer.origins for layer in layers if layer.seconds is None}

    def seconds_beside(self, other: "_Needs") -> float | None:
        """A layer that has no estimate on either side is taken to be as fast as before."""
        return self.latency.seconds if self.latency and self.untimed <= other.untimed else None


def cost_of(model: OpenModel, before: Placing, after: Placing) -> FixCost | None:
    """Less the time to start the accelerator. None if the layers cannot be lowered."""
    changed = _with_layers(_changed_origins(before, after), before, after)
    scene = _with_layers(_with_neighbours(changed, before.network), before, after)
    try:
        old, new = (_needs(model, placing, scene, changed) for placing in (before, after))
    except InputError:
        return None
    return FixCost(
        seconds_before=old.seconds_beside(new),
        seconds_after=new.seconds_beside(old),
        macs=new.macs - old.macs,
        weight_bytes=new.memory.flash.used - old.memory.flash.used,
        ram_bytes=new.memory.ram.used - old.memory.ram.used,
    )


def start_seconds(placing: Placing) -> float:
    """What the first layer on the accelerator would add, unless there is one already."""
    timing = placing.target.device.timing
    is_in_use = any(v.placement is Placement.ACCELERATOR for v in placing.verdicts.values())
    return timing.accelerator.start / timing.clock if timing and not is_in_use else 0.0


def _changed_origins(before: Placing, after: Placing) -> set[int]:
    """Those of the nodes that are new, gone or placed anew."""

    def placed(placing: Placing) -> set[tuple[Node, Placement | None]]:
        found = {node: verdict.placement for node, verdict in placing.verdicts.items()}
        return {(node, found.get(node)) for node in placing.network.nodes}

    return {origin for node, _ in placed(before) ^ placed(after) for origin in node.origins}


def _with_layers(origins: set[int], *placings: Placing) -> set[int]:
    layers = (layer for placing in placings for layer in placing.candidate.layers)
    return origins.union(*(each.origins for each in layers if origins.intersection(each.origins)))


def _with_neighbours(origins: set[int], network: Graph) -> set[int]:
    """It takes time to cross to a neighbour on the other side. Views are looked through."""
    waiting = [node for node in network.nodes if origins.intersection(node.origins)]
    near = set(waiting)
    while waiting:
        node = waiting.pop()
        before = (network.producers.get(tensor.name, node) for tensor in node.variables)
        after = (each for t in node.writes for each in network.consumers.get(t.name, ()))
        found = {*before, *after} - near
        near |= found
        waiting += (each for each in found if each.op in _VIEWS)
    return origins.union(*(node.origins for node in near))


def _needs(model: OpenModel, placing: Placing, scene: set[int], changed: set[int]) -> _Needs:
    part, verdicts = _part(placing.network, scene), placing.verdicts
    falling_back = {n.output.name for n, v in verdicts.items() if v.placement is Placement.FALLBACK}
    precision = placing.candidate.precision
    program = stand_in_program(part, precision, lambda node: node.output.name in falling_back)
    latency = None
    if timing := placing.target.device.timing:
        pairs = zip(model.outlines, by_origin(model.graph, shown_verdicts(verdicts)), strict=True)
        nodes = [PlacedNode(node.label, node.macs, verdict.placement) for node, verdict in pairs]
        works = [
            work
            for work in work_of(program, nodes)
            if work.is_crossing or changed.intersection(work.origins)
        ]
        latency = estimate_latency(
            works, replace(timing, accelerator=replace(timing.accelerator, start=0.0))
        )
    memory = tensor_memory(program, Capacity(), model.outlines)
    return _Needs(sum(map(multiply_accumulates, part.nodes)), memory, latency)


def _part(network: Graph, origins: set[int]) -> Graph:
    """The nodes of these origins. A program's ports take no RAM, so copies stand in for them."""
    nodes = [n for n in network.nodes if not n.is_constant and origins.intersection(n.origins)]
    part = _as_float(network.around(nodes, len(nodes)))
    inputs, outputs = (
        {replace(tensor, name=f"{tensor.name}:port"): tensor for tensor in ports}
        for ports in (part.inputs, part.outputs)
    )

    def copy(source: Tensor, result: Tensor) -> Node:
        return Node("Identity", (source,), (result,), {}, network.opsets.get("", 1), origins=())

    entries = [copy(port, tensor) for port, tensor in inputs.items()]
    exits = [copy(tensor, port) for port, tensor in outputs.items() if not tensor.is_constant]
    ends = tuple(node.output for node in exits)
    return replace(part, nodes=(*entries, *part.nodes, *exits), inputs=tuple(inputs), outputs=ends)


def _as_float(part: Graph) -> Graph:
    """Quantizers state encodings, and take no time or memory of their own."""
    nodes = [node for node in part.nodes if not node.is_constant]
    quantizers = {node for node in nodes if node.op in QUANTIZERS}
    stored = {tensor.dtype for node in quantizers for tensor in node.variables + node.writes}
    flowing = (t for node in nodes for t in node.variables + node.writes if t.dtype in stored)
    real = {tensor.name: replace(tensor, dtype="float32") for tensor in flowing}
    for at, node in enumerate(nodes):
        if node in quantizers:
            node = replace(node, op_type="Identity", inputs=node.inputs[:1], attributes={})
        nodes[at] = node.rewired(real)
    inputs, outputs = (tuple(real.get(t.name, t) for t in ts) for ts in (part.inputs, part.outputs))
    return replace(part, nodes=tuple(nodes), inputs=inputs, outputs=outputs)
