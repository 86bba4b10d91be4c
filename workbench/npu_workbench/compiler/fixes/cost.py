"""What a fix costs in time and memory, from the layers that it changes."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import Latency, PlacedNode, estimate_latency, work_of
from npu_workbench.analysis.cost.memory import Capacity, Memory, tensor_memory
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.fixes.results import FixCost
from npu_workbench.compiler.stages.network import OpenModel
from npu_workbench.compiler.stages.placement import Placing, shown_verdicts
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.placement.verdicts import Placement, by_origin
from npu_workbench.quantize.exchange.stand_in import stand_in_program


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
    origins = _changed_origins(before, after)
    try:
        old, new = (_needs(model, placing, origins) for placing in (before, after))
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
    """Those of the nodes that are new, gone or placed anew, and of the rest of their layers."""

    def placed(placing: Placing) -> set[tuple[Node, Placement | None]]:
        found = {node: verdict.placement for node, verdict in placing.verdicts.items()}
        return {(node, found.get(node)) for node in placing.network.nodes}

    origins = {origin for node, _ in placed(before) ^ placed(after) for origin in node.origins}
    layers = (*before.candidate.layers, *after.candidate.layers)
    return origins.union(*(each.origins for each in layers if origins.intersection(each.origins)))


def _needs(model: OpenModel, placing: Placing, origins: Collection[int]) -> _Needs:
    part, verdicts = _part(placing.network, origins), placing.verdicts
    program = stand_in_program(
        part,
        placing.candidate.precision,
        lambda node: node in verdicts and verdicts[node].placement is Placement.FALLBACK,
    )
    latency = None
    if timing := placing.target.device.timing:
        pairs = zip(model.outlines, by_origin(model.graph, shown_verdicts(verdicts)), strict=True)
        nodes = [PlacedNode(node.label, node.macs, verdict.placement) for node, verdict in pairs]
        works = [work for work in work_of(program, nodes) if not work.is_conversion]
        latency = estimate_latency(
            works, replace(timing, accelerator=replace(timing.accelerator, start=0.0))
        )
    memory = tensor_memory(program, Capacity(), model.outlines)
    return _Needs(sum(map(multiply_accumulates, part.nodes)), memory, latency)


def _part(network: Graph, origins: Collection[int]) -> Graph:
    """The nodes of these origins. A program's ports take no RAM, so copies stand in for them."""
    nodes = [n for n in network.nodes if not n.is_constant and any(o in origins for o in n.origins)]
    part = network.around(nodes, len(nodes))
    inputs, outputs = (
        {replace(tensor, name=f"{tensor.name}:port"): tensor for tensor in ports}
        for ports in (part.inputs, part.outputs)
    )

    def copy(source: Tensor, result: Tensor) -> Node:
        return Node("Identity", (source,), (result,), {}, network.opsets.get("", 1), origins=())

    entries = [copy(port, tensor) for port, tensor in inputs.items()]
    exits = [copy(tensor, port) for port, tensor in outputs.items() if not tensor.is_constant]
    ends = tuple(node.output for node in exits)
    return replace(part, nodes=(*entries, *nodes, *exits), inputs=tuple(inputs), outputs=ends)
