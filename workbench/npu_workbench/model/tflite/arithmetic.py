"""TFLite's element-wise operators and reductions, as ONNX nodes."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from npu_workbench.model.graph import Tensor
from npu_workbench.model.onnx.protos import element_type
from npu_workbench.model.tflite.translation import (
    CLAMPS,
    Order,
    Translation,
    arranged,
    as_in_file,
)

Formula = Callable[..., Tensor]
"""Takes the translation, and then the operands."""

_SAME_IN_ONNX = {
    **{name.upper(): name for name in ("Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Sqrt")},
    **{name.upper(): name for name in ("Exp", "Log", "Sin", "Cos", "Tanh", "Elu", "Pow")},
    **{name.upper(): name for name in ("Add", "Sub", "Mul", "Div", "Equal", "Less", "Greater")},
    "LOGISTIC": "Sigmoid",
    "HARD_SWISH": "HardSwish",
    "PRELU": "PRelu",
    "MINIMUM": "Min",
    "MAXIMUM": "Max",
    "LESS_EQUAL": "LessOrEqual",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or",
    "LOGICAL_NOT": "Not",
    "SELECT_V2": "Where",
}
_REDUCTIONS = {
    "MEAN": "ReduceMean",
    "SUM": "ReduceSum",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PROD": "ReduceProd",
}
_L2_EPSILON = 1e-6


def _element_wise(formula: Formula, at: Translation) -> None:
    positions = range(len(at.operator.inputs))
    rank = max(at.input(position).rank for position in positions)
    flowing = [position for position in positions if not at.input(position).is_constant]
    is_uniform = flowing and all(at.input(position).rank == rank for position in flowing)
    order = at.order(flowing[0]) if is_uniform else as_in_file(rank)
    operands = (_broadcasting(at, position, order) for position in positions)
    at.give(at.activated(formula(at, *operands)), order)


def _broadcasting(at: Translation, position: int, order: Order) -> Tensor:
    operand = at.input(position)
    missing = len(order) - operand.rank
    if missing and (operand.size == 1 or order == as_in_file(len(order))):
        return at.real(position)
    own = tuple(axis - missing for axis in order if axis >= missing)
    return at.reshaped(at.real(position, own), arranged((1,) * missing + operand.shape, order))


def _named(op_type: str) -> Formula:
    return lambda at, *operands: at.node(op_type, *operands)


def _square(at: Translation, x: Tensor) -> Tensor:
    return at.node("Mul", x, x)


def _floor_div(at: Translation, a: Tensor, b: Tensor) -> Tensor:
    if a.is_float:
        return at.node("Floor", at.node("Div", a, b))
    # ONNX divides integers towards zero, but its remainder has the divisor's sign.
    return at.node("Div", at.node("Sub", a, at.node("Mod", a, b)), b)


def _floor_mod(at: Translation, a: Tensor, b: Tensor) -> Tensor:
    return at.node("Sub", a, at.node("Mul", _floor_div(at, a, b), b))


def _select(at: Translation, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A condition with one axis chooses whole rows."""
    if condition.rank == 1:
        condition = at.reshaped(condition, condition.shape + (1,) * (a.rank - 1))
    return at.node("Where", condition, a, b)


def _gelu(at: Translation, x: Tensor) -> Tensor:
    return at.node("Gelu", x, approximate="tanh" if at.option("approximate") else "none")


_FORMULAS: dict[str, Formula] = {
    **{kind: _named(op_type) for kind, op_type in _SAME_IN_ONNX.items()},
    **{kind: partial(Translation.clamped, activation=kind) for kind in CLAMPS},
    "QUANTIZE": lambda _, x: x,
    "LEAKY_RELU": lambda at, x: at.node("LeakyRelu", x, alpha=float(at.option("alpha"))),
    "GELU": _gelu,
    "SQUARE": _square,
    "RSQRT": lambda at, x: at.node("Reciprocal", at.node("Sqrt", x)),
    "SQUARED_DIFFERENCE": lambda at, a, b: _square(at, at.node("Sub", a, b)),
    "NOT_EQUAL": lambda at, a, b: at.node("Not", at.node("Equal", a, b)),
    "FLOOR_DIV": _floor_div,
    "FLOOR_MOD": _floor_mod,
    "ADD_N": lambda at, *terms: reduce(partial(at.node, "Add"), terms),
    "SELECT": _select,
}


def _dequantize(at: Translation) -> None:
    """It also widens the weights of a float16 model."""
    x = at.real(0, at.order())
    if x.dtype != "float32":
        x = at.node("Cast", x, to=element_type("float32"))
    at.give(x, at.order())


def _cast(at: Translation) -> None:
    to = element_type(at.result.dtype)
    at.give(at.node("Cast", at.stored(0, at.order()), to=to), at.order())


def _softmax(op_type: str, at: Translation) -> None:
    order = at.order()
    x = at.real(0, order)
    if (beta := at.option("beta", 1)) != 1:
        x = at.node("Mul", x, at.constant(beta, x.dtype))
    at.give(at.node(op_type, x, axis=order.index(x.rank - 1)), order)


def _l2_normalization(at: Translation) -> None:
    x = at.real(0)
    length = at.node("ReduceL2", x, at.constant([-1]))
    at.give(at.node("Div", x, at.node("Max", length, at.constant(_L2_EPSILON, x.dtype))))


def _without(order: Order, axes: Sequence[int]) -> Order:
    """The order of what is left when some of the file's axes are dropped."""
    left = [axis for axis in order if axis not in axes]
    return tuple(map(sorted(left).index, left))


def _reduction(op_type: str, at: Translation) -> None:
    order, keeps = at.order(), bool(at.option("keep_dims"))
    axes = sorted({range(len(order))[axis] for axis in at.integers(1)})
    x = at.real(0, order)
    if axes:
        ours = at.constant(sorted(map(order.index, axes)))
        x = at.node(op_type, x, ours, keepdims=int(keeps))
    at.give(x, order if keeps else _without(order, axes))


def _extreme_position(op_type: str, at: Translation) -> None:
    order = at.order()
    axis = range(len(order))[at.integers(1)[0]]
    found = at.node(op_type, at.real(0, order), axis=order.index(axis), keepdims=0)
    at.give(_as_type(at, found, at.result.dtype), _without(order, [axis]))


def _top_k(at: Translation) -> None:
    values, indices = at.node_with(2, "TopK", at.real(0), at.constant(at.integers(1)))
    at.give(values)
    at.give(_as_type(at, indices, "int32"), position=1)


def _as_type(at: Translation, tensor: Tensor, dtype: str) -> Tensor:
    return tensor if tensor.dtype == dtype else at.node("Cast", tensor, to=element_type(dtype))


def _cumulative_sum(at: Translation) -> None:
    ways = {name: int(at.option(name)) for name in ("exclusive", "reverse")}
    at.give(at.node("CumSum", at.real(0), at.constant(at.integers(1)[0]), **ways))


ARITHMETIC: dict[str, Callable[[Translation], None]] = {
    **{kind: partial(_element_wise, formula) for kind, formula in _FORMULAS.items()},
    **{kind: partial(_reduction, op_type) for kind, op_type in _REDUCTIONS.items()},
    "DEQUANTIZE": _dequantize,
    "CAST": _cast,
    "SOFTMAX": partial(_softmax, "Softmax"),
    "LOG_SOFTMAX": partial(_softmax, "LogSoftmax"),
    "L2_NORMALIZATION": _l2_normalization,
    "ARG_MAX": partial(_extreme_position, "ArgMax"),
    "ARG_MIN": partial(_extreme_position, "ArgMin"),
    "TOPK_V2": _top_k,
    "CUMSUM": _cumulative_sum,
}
