"""Forms that work in float and lose their meaning once rounded, named by their cause."""

from collections.abc import Iterator, Mapping

import numpy as np

from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import Kind, layer_from
from npu_workbench.model.normal.masks import MASK, WIDEST_SCORES
from npu_workbench.program.program import Program
from npu_workbench.quantize.statistics import Range, Statistics

_FEWEST_STEPS = 16


def hazards(graph: Graph, statistics: Statistics, program: Program) -> Iterator[str]:
    spans = {name: span.extreme for name, span in statistics.spans.items()}
    steps = {b.tensor: b.encoding.scale for b in program.buffers.values() if b.encoding}
    for find in (_zero_divisor, _uneven_input, _weak_mask):
        found = (find(node, graph, spans, steps) for node in graph.nodes if node.variables)
        yield from next(([text] for text in found if text), [])


def _zero_divisor(
    node: Node, graph: Graph, spans: Mapping[str, Range], steps: Mapping[str, float]
) -> str | None:
    if node.op not in ("Div", "Reciprocal"):
        return None
    divisor = node.inputs[-1]
    root = graph.producers.get(divisor.name)
    for tensor in (divisor, *(root.inputs if root and root.op == "Sqrt" else ())):
        least, step = spans.get(tensor.name, (-1.0, 0.0))[0], steps.get(tensor.name, 0.0)
        if 0 <= least < step / 2:
            return (
                f"'{node.label}' may divide by zero: '{tensor.name}' falls to {least:.2g}, which "
                f"rounds to 0 in steps of {step:.2g}. Give it 16 bits, or add a larger epsilon."
            )
    return None


def _uneven_input(
    node: Node, graph: Graph, spans: Mapping[str, Range], steps: Mapping[str, float]
) -> str | None:
    port = node.variables[0]
    if port.name in graph.producers or port.name not in steps:
        return None
    layer = layer_from(graph, node)
    if layer.kind is not Kind.SCALE or layer.name not in spans:
        return None
    low, high = spans[layer.name]
    coarsest = steps[port.name] * float(np.abs(affine_of(layer).weights).max())
    if high - low >= _FEWEST_STEPS * coarsest:
        return None
    return (
        f"Input '{port.name}' is rounded on one scale before '{node.label}' normalises it, which "
        f"leaves a channel under {_FEWEST_STEPS} steps. Normalise the data ahead of the model."
    )


def _weak_mask(
    node: Node, _: Graph, spans: Mapping[str, Range], __: Mapping[str, float]
) -> str | None:
    masks = (t for t in node.reads if t.is_constant and t.is_float and t.size > 1)
    if node.op != "Add" or not any(mask.contents.min() == MASK for mask in masks):
        return None
    low, high = spans.get(node.variables[0].name, (0.0, 0.0))
    if high - low <= WIDEST_SCORES:
        return None
    return (
        f"The scores at '{node.label}' span {low:.3g} … {high:.3g}, so its mask of {MASK:g} may "
        "let some through. Scale the scores down, or give the mask a value just below that span."
    )
