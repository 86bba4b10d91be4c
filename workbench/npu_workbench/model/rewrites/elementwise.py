"""Rewrites of operators that work on each value alone."""

from math import pi, sqrt

import numpy as np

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


class ErfAsTanh(Rewrite):
    """erf(x) ≈ tanh(2/√π·(x + 0.08943·x³)), to within 0.0004, as in the tanh form of GELU."""

    is_exact = False

    def matches(self, node: Node) -> bool:
        return node.op == "Erf"

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return _tanh_gate(edit, edit.with_number("Mul", node.inputs[0], sqrt(2)))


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


class PowerAsProducts(Rewrite):
    """xⁿ is a product of n factors, a half is a root, and a negative power is 1 over that."""

    def matches(self, node: Node) -> bool:
        return node.op in ("Pow", "Reciprocal") and node.variables == node.inputs[:1]

    def allows(self, node: Node) -> bool:
        keeps_shape = node.output.shape == node.inputs[0].shape and node.output.is_float
        return keeps_shape and abs(_exponent(node)) in (0.5, 1, 2, 3, 4)

    def keeps_scales(self, node: Node) -> bool:
        return _exponent(node) in (-1, 0.5, 2)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        result = x = node.inputs[0]
        exponent = _exponent(node)
        if abs(exponent) == 0.5:
            result = edit.add("Sqrt", x)
        for _ in range(1, int(abs(exponent))):
            result = edit.add("Mul", result, x)
        return result if exponent > 0 else edit.add("Div", np.array(1, x.dtype), result)


class HardSigmoidAsClip(Rewrite):
    """hardsigmoid(x) = clip(alpha·x + beta, 0, 1)"""

    def matches(self, node: Node) -> bool:
        return node.op == "HardSigmoid"

    def replace(self, node: Node, edit: Edit) -> Tensor:
        scaled = edit.with_number("Mul", node.inputs[0], node.argument("alpha", 0.2))
        line = edit.with_number("Add", scaled, node.argument("beta", 0.5))
        if node.opset < 11:
            return edit.add("Clip", line, min=0.0, max=1.0)
        return edit.add("Clip", line, np.array(0, line.dtype), np.array(1, line.dtype))


class AbsAsMax(Rewrite):
    """|x| = max(x, −x)"""

    def matches(self, node: Node) -> bool:
        return node.op == "Abs" and node.output.is_float

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return edit.add("Max", node.inputs[0], edit.add("Neg", node.inputs[0]))


def _exponent(node: Node) -> float:
    """0 if it differs from value to value."""
    values = np.unique(node.inputs[1].contents) if node.op == "Pow" else np.array([-1])
    return float(values[0]) if len(values) == 1 else 0.0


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
