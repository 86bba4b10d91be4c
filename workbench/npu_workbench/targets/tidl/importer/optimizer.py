"""What onnxruntime's basic optimizer does to a graph before TIDL sees it, unless it is off.

Constants are folded already. Only the structure is changed here, never a weight's value.
"""

from dataclasses import dataclass, replace

from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.operators import NO_OPS, POOLS, RESHAPES
from npu_workbench.settings.options import Settings
from npu_workbench.targets.tidl.placement_options import NO_OPTIMIZER

_NEUTRAL_OPERAND = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_TRANSPARENT = frozenset({*NO_OPS, *QUANTIZERS, *RESHAPES, "Cast"})


@dataclass(frozen=True)
class Optimized:
    graph: Graph
    originals: dict[Node, list[Node]]
    """For each node: the one whose name it keeps, then those that were merged into it."""


def is_optimizer_off(graph: Graph, settings: Settings) -> bool:
    """The optimizer fuses a transformer's GELU into an operator that TIDL has no layer for."""
    if (choice := NO_OPTIMIZER.of(settings)) != NO_OPTIMIZER.default:
        return choice == "true"
    return any(node.op == "Erf" or applies_attention(node, graph) for node in graph.nodes)


def applies_attention(node: Node, graph: Graph) -> bool:
    """A product of two variables, of which the first comes from a Softmax."""
    if node.op != "MatMul" or len(node.variables) != 2:
        return False
    producer = graph.producers.get(node.inputs[0].name)
    while producer and producer.op in _TRANSPARENT:
        producer = graph.producers.get(producer.inputs[0].name)
    return producer is not None and producer.op == "Softmax"


def as_imported(graph: Graph, settings: Settings) -> Optimized:
    if is_optimizer_off(graph, settings):
        return Optimized(graph, {node: [node] for node in graph.nodes})
    return optimize(graph)


def optimize(graph: Graph) -> Optimized:
    originals = {node: [node] for node in graph.nodes}
    graph = _drop_idle_nodes(graph, originals)
    graph = _merge_into_windows(graph, originals)
    return Optimized(graph, originals)


def _drop_idle_nodes(graph: Graph, originals: dict[Node, list[Node]]) -> Graph:
    passed_on: dict[str, Tensor] = {}
    kept = []
    for node in graph.nodes:
        if (source := _passed_through(node)) and _can_go(node, source, graph):
            passed_on[node.output.name] = passed_on.get(source.name, source)
            del originals[node]
        elif node.is_constant and node.op != "DequantizeLinear":
            del originals[node]
        elif any(tensor.name in passed_on for tensor in node.inputs + node.captures):
            inputs = tuple(passed_on.get(tensor.name, tensor) for tensor in node.inputs)
            captures = tuple(passed_on.get(tensor.name, tensor) for tensor in node.captures)
            kept.append(replace(node, inputs=inputs, captures=captures))
            originals[kept[-1]] = originals.pop(node)
        else:
            kept.append(node)
    outputs = tuple(passed_on.get(tensor.name, tensor) for tensor in graph.outputs)
    return replace(graph, nodes=tuple(kept), outputs=outputs)


def _passed_through(node: Node) -> Tensor | None:
    """The input that the node hands on unchanged."""
    source = node.input(0)
    match node.op:
        case op if op in NO_OPS and len(node.writes) == 1:
            return source
        case "Cast" if source.dtype and source.dtype == node.output.dtype:
            return source
        case "Expand" if node.input(1).is_constant and source.is_static:
            return source if source.shape == node.output.shape else None
        case op if op in _NEUTRAL_OPERAND:
            source, other = node.inputs
            if source.is_constant and op in ("Add", "Mul"):
                source, other = other, source
            is_scalar = other.is_constant and other.size == 1 and other.rank <= source.rank
            return source if is_scalar and other.contents.item() == _NEUTRAL_OPERAND[op] else None
    return None


def _can_go(node: Node, source: Tensor, graph: Graph) -> bool:
    """An output keeps its name, which only an Identity can hand to the node before it."""
    if all(output.name != node.output.name for output in graph.outputs):
        return True
    has_one_reader = source.name in graph.producers and graph.sole_consumer(source) is node
    return node.op == "Identity" and has_one_reader


def _merge_into_windows(graph: Graph, originals: dict[Node, list[Node]]) -> Graph:
    """Conv takes in the scales and shifts after it; Conv and the pools, a Pad before them."""
    nodes: dict[Node, Node] = {node: node for node in graph.nodes}
    for node in graph.nodes:
        if (node.op != "Conv" and node.op not in POOLS) or not node.is_static:
            continue
        host, merged = node, []
        pad = graph.producers.get(node.inputs[0].name)
        if pad and graph.sole_consumer(pad.output) is node and (padded := _padded(node, pad)):
            host, merged = padded, [pad]
        while (follower := graph.sole_consumer(host.output)) and _scales(follower, host, graph):
            host = replace(host, outputs=follower.outputs)
            merged.append(follower)
        nodes[node] = host
        originals[host] = originals.pop(node)
        for other in merged:
            originals[host] += originals.pop(other)
            del nodes[other]
    return replace(graph, nodes=tuple(nodes.values()))


def _padded(node: Node, pad: Node) -> Node | None:
    if pad.op != "Pad" or pad.argument("mode", "constant") != "constant" or pad.input(3).name:
        return None
    pads, rank = pad.argument("pads"), pad.output.rank
    if pads is None or pad.argument("value", 0) != 0 or min(pads) < 0:
        return None
    own = node.argument("pads") or (0,) * (2 * rank - 4)
    skips_own_pads = (
        node.op == "AveragePool" and any(own) and not node.argument("count_include_pad")
    )
    is_automatic = node.argument("auto_pad", "NOTSET") != "NOTSET"
    if any(pads[:2] + pads[rank : rank + 2]) or is_automatic or skips_own_pads:
        return None
    total = tuple(a + b for a, b in zip(own, pads[2:rank] + pads[rank + 2 :], strict=True))
    inputs = (pad.inputs[0], *node.inputs[1:])
    return replace(node, inputs=inputs, attributes={**node.attributes, "pads": total})


def _scales(follower: Node, conv: Node, graph: Graph) -> bool:
    if conv.op != "Conv" or follower.op not in ("BatchNormalization", "Add", "Mul"):
        return False
    operands = (tensor for tensor in conv.inputs[1:] + follower.inputs[1:] if tensor.name)
    if not all(tensor.is_constant and tensor.name not in graph.producers for tensor in operands):
        return False
    if follower.op == "BatchNormalization":
        return len(follower.writes) == 1
    per_channel = (conv.output.shape[1], *[1] * (conv.output.rank - 2))
    shape = follower.inputs[1].shape
    return shape in (per_channel, (1, *per_channel)) or (follower.op == "Mul" and not shape)
