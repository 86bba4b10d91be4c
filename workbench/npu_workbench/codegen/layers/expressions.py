"""ONNX's elementwise operators as C expressions of their inputs a, b and c."""

from dataclasses import dataclass, field
from math import inf

from npu_workbench.codegen.syntax import literal
from npu_workbench.model.graph import Node
from npu_workbench.model.operators import NO_OPS


@dataclass(frozen=True)
class _Expression:
    text: str
    defaults: dict[str, float] = field(default_factory=dict)
    """Of the attributes that it has in braces."""


EXACT = {
    **dict.fromkeys(NO_OPS | {"Cast", "Expand"}, "a"),
    "Equal": "a == b",
    "Less": "a < b",
    "LessOrEqual": "a <= b",
    "Greater": "a > b",
    "GreaterOrEqual": "a >= b",
    "IsNaN": "a != a",
    "Not": "!a",
    "And": "a && b",
    "Or": "a || b",
    "Xor": "a != b",
    "Where": "a ? b : c",
    "Neg": "-a",
    "Abs": "a < 0 ? -a : a",
    "Sign": "(a > 0) - (a < 0)",
    "Relu": "a < 0 ? 0 : a",
    "Floor": "floorf(a)",
    "Ceil": "ceilf(a)",
    "Round": "rintf(a)",
    "Add": "a + b",
    "Sub": "a - b",
    "Mul": "a * b",
    "Min": "a < b ? a : b",
    "Max": "a > b ? a : b",
    "PRelu": "a < 0 ? a * b : a",
}
"""These round as onnxruntime does, or not at all."""

_LIBRARY = "Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"
_SOFTPLUS = "(fmaxf(a, 0) + log1pf(expf(-fabsf(a))))"
APPROXIMATE = {
    **{op: _Expression(f"{op.lower()}f(a)") for op in _LIBRARY.split()},
    "Div": _Expression("a / b"),
    "Pow": _Expression("powf(a, b)"),
    "Reciprocal": _Expression("1 / a"),
    "Sigmoid": _Expression("1 / (1 + expf(-a))"),
    "Softplus": _Expression(_SOFTPLUS),
    "Softsign": _Expression("a / (1 + fabsf(a))"),
    "Mish": _Expression(f"a * tanhf{_SOFTPLUS}"),
    "Gelu": _Expression("0.5f * a * (1 + erff(0.70710678f * a))"),
    "HardSwish": _Expression("a * fminf(fmaxf(a / 6 + 0.5f, 0), 1)"),
    "HardSigmoid": _Expression(
        "fminf(fmaxf({alpha} * a + {beta}, 0), 1)", {"alpha": 0.2, "beta": 0.5}
    ),
    "LeakyRelu": _Expression("a < 0 ? {alpha} * a : a", {"alpha": 0.01}),
    "Elu": _Expression("a < 0 ? {alpha} * expm1f(a) : a", {"alpha": 1.0}),
    "Clip": _Expression("a < {min} ? {min} : a > {max} ? {max} : a", {"min": -inf, "max": inf}),
}
_TANH_GELU = "0.5f * a * (1 + tanhf(0.79788456f * (a + 0.044715f * a * a * a)))"


def expression_of(node: Node) -> str | None:
    """None if the node is not elementwise, or has arguments that only a run can tell."""
    if len(node.writes) > 1 or "axis" in node.attributes or len(node.reads) > 3:
        return None
    match node.op:
        case "Cast" if node.output.dtype == "bool":
            return "a != 0"
        case "Min" | "Max" | "Sum" if len(node.reads) != 2:
            return None
        case "Sum":
            return EXACT["Add"]
        case "Div" if not node.output.is_float:
            return "b ? a / b : 0"
        case "Mod" if node.output.is_float:
            return "fmodf(a, b)"
        case "Mod":
            return "b ? a % b : 0" if node.argument("fmod") else "b ? (a % b + b) % b : 0"
        case "Clip" | "Pow" if not node.output.is_float:
            return None
        case "Gelu" if node.argument("approximate") == "tanh":
            return _TANH_GELU
    if expression := APPROXIMATE.get(node.op):
        values = {key: node.argument(key, usual) for key, usual in expression.defaults.items()}
        if None in values.values():
            return None
        return expression.text.format_map({key: literal(float(v)) for key, v in values.items()})
    return EXACT.get(node.op)
