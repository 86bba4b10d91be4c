"""Rewrites of operators that work on each value alone."""

from math import pi, sqrt

from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite


class ExpandGelu(Rewrite):
    """gelu(x) = x·(g + 1)/2, with g = erf(x/√2) or, if so marked, tanh(√(2/π)·(x + 0.044715·x³))"""

    def matches(self, node: Node) -> bool:
        return node.op == "Gelu"

    def replace(self, node: Node, edit: Edit) -> Tensor:
        gate = _tanh_gate if _is_tanh_form(node) else _erf_gate
        return _gated(edit, node.inputs[0], gate(edit, node.inputs[0]))


class TanhGeluAsErf(Rewrite):
    """The tanh form approximates the erf form, to within 0.0005."""

    is_exact = False

    def matches(self, node: Node) -> bool:
        return node.op == "Gelu" and _is_tanh_form(node)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return _gated(edit, node.inputs[0], _erf_gate(edit, node.inputs[0]))


class ChainOperands(Rewrite):
    """f(a, b, c) = f(f(a, b), c) for a sum, a maximum or a minimum. A mean is a sum over n."""

    def matches(self, node: Node) -> bool:
        return node.op == "Mean" or (node.op in ("Sum", "Max", "Min") and len(node.inputs) > 2)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        result, *others = node.inputs
        for operand in others:
            result = edit.add(node.op if node.op in ("Max", "Min") else "Add", result, operand)
        return (
            edit.with_number("Mul", result, 1 / len(node.inputs)) if node.op == "Mean" else result
        )


def _is_tanh_form(node: Node) -> bool:
    return bool(node.argument("approximate") == "tanh")


def _erf_gate(edit: Edit, x: Tensor) -> Tensor:
    return edit.add("Erf", edit.with_number("Div", x, sqrt(2)))


def _tanh_gate(edit: Edit, x: Tensor) -> Tensor:
    cube = edit.add("Mul", edit.add("Mul", x, x), x)
    inner = edit.add("Add", x, edit.with_number("Mul", cube, 0.044715))
    return edit.add("Tanh", edit.with_number("Mul", inner, sqrt(2 / pi)))


def _gated(edit: Edit, x: Tensor, gate: Tensor) -> Tensor:
    """In the order in which PyTorch exports GELU, which is what compilers recognise."""
    return edit.with_number("Mul", edit.add("Mul", x, edit.with_number("Add", gate, 1)), 0.5)
