"""The boxes and edges of the file as written, of a body in it, or of the network as it is run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.results import Inspection, LayerOutline
from npu_workbench.diagram.diagram import Body, Box, BoxRole, Content, Edge
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.model.outline import NodeOutline
from npu_workbench.model.quantized.prequantized import own_widths
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts, worst
from npu_workbench.targets.target import Candidate

_SHORT_TYPES = (("bfloat", "bf"), ("float", "f"), ("uint", "u"), ("int", "i"))
_MOST_NAMED = 5
_CHANGED = "The model file has changed on disk. Reload it."
_ON_CPU = (Placement.SOFTWARE, Placement.FALLBACK, Placement.BLOCKED)


@dataclass(frozen=True)
class _Step:
    box: Box
    reads: Sequence[Tensor]


def file_content(graph: Graph, inspection: Inspection) -> Content:
    layers = {origin: layer for layer in inspection.layers for origin in layer.origins}
    steps = []
    for node in graph.nodes:
        (index,) = node.origins
        box = _node_box(node, inspection.nodes[index], inspection.verdicts[index], index)
        steps.append(_Step(_with_bits(box, layers.get(index)), node.reads))
    return _connected(graph.inputs, steps, graph.outputs, {})


def body_content(graph: Graph, inspection: Inspection, body: Body) -> Content:
    """Placement judges an If or Loop whole, so what runs inside takes its owner's."""
    owner = body[0][0]
    inner = body_at(graph, body)
    running = Verdict(inspection.verdicts[owner].placement)
    steps = []
    for node in inner.nodes:
        verdict = Verdict(Placement.FOLDED) if node.is_constant else running
        steps.append(_Step(_node_box(node, NodeOutline.of(node), verdict, owner), node.reads))
    captured = {
        tensor.name: tensor
        for tensor in (*(read for node in inner.nodes for read in node.reads), *inner.outputs)
        if not tensor.is_constant and tensor.name not in inner.producers
    }
    inputs = {tensor.name: tensor for tensor in inner.inputs} | captured
    return _connected(list(inputs.values()), steps, inner.outputs, {})


def body_at(graph: Graph, body: Body) -> Graph:
    for index, attribute in body:
        if attribute not in (bodies := node_at(graph, index).bodies):
            raise InputError(_CHANGED)
        graph = bodies[attribute]
    return graph


def node_at(graph: Graph, index: int) -> Node:
    for node in graph.nodes:
        if node.origins == (index,):
            return node
    raise InputError(_CHANGED)


def target_content(candidate: Candidate, verdicts: Verdicts, inspection: Inspection) -> Content:
    network = candidate.graph
    layers = own_widths(network) or candidate.layers
    pairs = zip(layers, inspection.layers, strict=True)
    outlines = {node: outline for layer, outline in pairs for node in layer.nodes}
    steps = []
    aliases: dict[str, str] = {}
    for layer in layers:
        for nodes in _parts(layer, verdicts):
            verdict = worst(verdicts[node] for node in nodes if node in verdicts)
            if _is_folded_away(nodes[0], verdict, network):
                for source in nodes[0].variables[:1]:
                    original = aliases.get(source.name, source.name)
                    aliases |= {tensor.name: original for tensor in nodes[-1].writes}
            else:
                box = _with_bits(_layer_box(nodes, verdict), outlines.get(nodes[0]))
                steps.append(_Step(box, [tensor for node in nodes for tensor in node.variables]))
    steps.sort(key=lambda step: bool(step.box.part))  # A tail feeds nothing else.
    content = _connected(network.inputs, steps, network.outputs, aliases)
    edges = [_as_held(edge, content.boxes[edge.source]) for edge in content.edges]
    return Content(content.boxes, edges)


def _as_held(edge: Edge, source: Box) -> Edge:
    """What a quantized layer writes has the target's width, whatever its type in the file."""
    shape = edge.text.partition(" ")[0]
    return replace(edge, text=f"{shape} {source.output_bits}-bit") if source.output_bits else edge


def _parts(layer: Layer, verdicts: Verdicts) -> Iterator[list[Node]]:
    """Nodes that could fuse stay apart when they run in different places."""
    runs = groupby(layer.nodes, lambda node: verdicts[node].placement if node in verdicts else None)
    return (list(nodes) for _, nodes in runs)


def _is_folded_away(node: Node, verdict: Verdict, network: Graph) -> bool:
    if verdict.placement is Placement.FOLDED:
        return True
    if verdict.placement.is_refusal:
        return False
    if node.op == "DequantizeLinear":
        producer = network.producers.get(node.inputs[0].name)
        return producer is not None and _starts_pair(producer, network)
    return _starts_pair(node, network)


def _starts_pair(node: Node, network: Graph) -> bool:
    readers = {reader.op for reader in network.consumers.get(node.output.name, ())}
    return node.op == "QuantizeLinear" and readers == {"DequantizeLinear"}


def _node_box(node: Node, outline: NodeOutline, verdict: Verdict, origin: int) -> Box:
    is_constant = node.is_constant and not node.bodies
    return Box(
        BoxRole.CONSTANT if is_constant else BoxRole.NODE,
        node.op_type,
        outline.label,
        _constant_text(node.output) if is_constant else outline.detail,
        (origin,),
        tuple(tensor.name for tensor in node.writes),
        verdict.placement,
        verdict.subgraph,
        outline.macs,
        is_uncertain=verdict.uncertain,
        has_warning=bool(verdict.warnings),
        index=node.origins[0],
        bodies=_bodies(node),
        causes=_causes(node, verdict),
    )


def _layer_box(nodes: Sequence[Node], verdict: Verdict) -> Box:
    outlines = [NodeOutline.of(node) for node in nodes]
    origins = tuple(dict.fromkeys(origin for node in nodes for origin in node.origins))
    return Box(
        BoxRole.NODE,
        _layer_title([node.op_type for node in nodes]),
        outlines[0].label,
        outlines[0].detail,
        origins,
        tuple(tensor.name for node in nodes for tensor in node.writes),
        verdict.placement,
        verdict.subgraph,
        sum(outline.macs for outline in outlines),
        is_uncertain=verdict.uncertain,
        has_warning=bool(verdict.warnings),
        index=origins[0] if nodes[0].bodies else None,
        bodies=_bodies(nodes[0]),
        causes=_causes(nodes[0], verdict),
        part=verdict.intent.part if verdict.intent else "",
    )


def _causes(node: Node, verdict: Verdict) -> tuple[str, ...]:
    return tuple(f"{reason.rule} {node.op_type}" for reason in verdict.reasons)


def _layer_title(operators: Sequence[str]) -> str:
    if len(operators) == 1:
        return operators[0]
    if len(operators) > _MOST_NAMED:
        return f"{operators[0]} + {len(operators) - 1} more"
    return " + ".join(operators).replace("BatchNormalization", "BN")


def _bodies(node: Node) -> tuple[str, ...]:
    return tuple(sorted(node.bodies, reverse=True))  # then_branch before else_branch


def _with_bits(box: Box, layer: LayerOutline | None) -> Box:
    if layer is None or box.placement in (Placement.FOLDED, Placement.CUT):
        return box
    return replace(box, weight_bits=layer.weight_bits, output_bits=layer.output_bits)


def _constant_text(tensor: Tensor) -> str:
    if tensor.value is not None and 0 < tensor.value.size <= 4 and tensor.value.dtype.kind in "iuf":
        numbers = ", ".join(f"{number:.6g}" for number in tensor.value.reshape(-1).tolist())
        return f"= {numbers}"
    return tensor_text(tensor)


def tensor_text(tensor: Tensor) -> str:
    dtype = tensor.dtype
    for long, short in _SHORT_TYPES:
        dtype = dtype.replace(long, short)
    return f"{shape_text(tensor.shape) if tensor.has_rank else '?'} {dtype}".strip()


def _connected(
    inputs: Sequence[Tensor],
    steps: Sequence[_Step],
    outputs: Sequence[Tensor],
    aliases: Mapping[str, str],
) -> Content:
    """`aliases` leads from the output of something that is not drawn to what went into it."""
    everything = [
        *(_Step(_port(tensor, "Input", (tensor.name,)), ()) for tensor in inputs),
        *steps,
        *(_Step(_port(tensor, "Output", ()), (tensor,)) for tensor in outputs),
    ]
    boxes = [step.box for step in everything]
    writers = {name: index for index, box in enumerate(boxes) for name in box.tensors}
    # A folded node moves nothing, so what it writes still lies with the box that ran before it.
    holders = list(boxes)
    edges = []
    for target, step in enumerate(everything):
        for name, tensor in {aliases.get(t.name, t.name): t for t in step.reads}.items():
            source = writers.get(name, target)
            if source == target:
                continue
            size = None
            if not tensor.is_constant:
                size = _crossing_bytes(holders[source], step.box, tensor)
                if step.box.placement is Placement.FOLDED:
                    holders[target] = holders[source]
            moved = () if size is None else ((name, size),)
            edges.append(Edge(source, target, name, tensor_text(tensor), moved))
    return Content(boxes, edges)


def _port(tensor: Tensor, direction: str, writes: tuple[str, ...]) -> Box:
    return Box(BoxRole.PORT, tensor.name, direction, tensor_text(tensor), tensors=writes)


def _crossing_bytes(source: Box, target: Box, tensor: Tensor) -> float | None:
    """The tensor's size at the width that the accelerator holds it in."""
    for accelerated, other in ((source, target), (target, source)):
        is_on_cpu = other.role is BoxRole.PORT or other.placement in _ON_CPU
        if accelerated.placement is Placement.ACCELERATOR and is_on_cpu:
            if not (tensor.is_static and tensor.dtype):
                return np.nan
            bits = accelerated.output_bits if tensor.is_float else None
            return tensor.size * (bits or 8 * np.dtype(tensor.dtype).itemsize) / 8
    return None
