"""The operators of ai.onnx.ml that scikit-learn's converter puts around a network."""

from dataclasses import replace

import numpy as np
import onnx

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import abridged
from npu_workbench.model.graph import UNKNOWN, Encoded, Node, Tensor
from npu_workbench.model.normal.forms import Change, Form, Rewording
from npu_workbench.model.rewrites.edit import Results

_ML = "ai.onnx.ml"
_ACTIVATIONS = {"NONE": "", "LOGISTIC": "Sigmoid", "SOFTMAX": "Softmax"}
_NUMBERED_CLASSES = {
    f"{_ML}.TreeEnsembleClassifier": "classlabels_int64s",
    f"{_ML}.SVMClassifier": "classlabels_ints",
}
_MOST_NAMED = 20


def _scaler(node: Node, new: Rewording) -> Tensor | None:
    if node.inputs[0].rank > 2:
        return None
    centred = new.add("Sub", _as_float(new, node.inputs[0]), _floats(node, "offset", 0))
    return new.add("Mul", centred, _floats(node, "scale", 1))


def _normalizer(node: Node, new: Rewording) -> Tensor | None:
    """Of probabilities, which are positive. Those of a Softmax add up to 1 already."""
    data = node.inputs[0]
    source = new.source(data, "Softmax", "Sigmoid")
    if not source or node.argument("norm") != "L1" or data.rank != 2:
        return None
    if source.op == "Softmax" and source.argument("axis", 1) in (1, -1):
        return data
    return new.add("Div", data, new.reduce("ReduceSum", data, (1,)))


def _linear_regressor(node: Node, new: Rewording) -> Tensor | None:
    is_plain = node.argument("post_transform", "NONE") == "NONE"
    return _scores(node, new, node.argument("targets", 1)) if is_plain else None


def _linear_classifier(node: Node, new: Rewording) -> Results | None:
    names, activation = _names(node), _ACTIVATIONS.get(node.argument("post_transform", "NONE"))
    classes = np.array(node.argument("classlabels_ints") or range(len(names)), np.int64)
    if activation is None or classes.size < 2 or not (scores := _scores(node, new, classes.size)):
        return None
    _tell_of_positions(new, names)
    label = _label(new, scores, classes, keeps_axis=False)
    return label, new.add(activation, scores) if activation else scores


def _scores(node: Node, new: Rewording, count: int) -> Tensor | None:
    data, weights = node.inputs[0], _floats(node, "coefficients", 0)
    if data.rank != 2 or weights.size != count * data.shape[1]:
        return None
    bias = np.broadcast_to(_floats(node, "intercepts", 0), count)
    return new.add("Gemm", _as_float(new, data), weights.reshape(count, -1), bias, transB=1)


def _other_classifier(node: Node, new: Rewording) -> Results | None:
    """It stays, with its shapes stated and the position of a class in place of its name."""
    names, key, data = _names(node), _NUMBERED_CLASSES[node.op], node.inputs[0]
    if data.rank != 2 or len(node.writes) != 2:
        return None
    _tell_of_positions(new, names)
    classes = node.argument(key) or tuple(range(len(names)))
    attributes = {k: value for k, value in node.attributes.items() if k != "classlabels_strings"}
    # Without probabilities, an SVM has a score for each pair of classes.
    is_per_class = "kernel_type" not in attributes or "prob_a" in attributes
    shape = (data.shape[0], len(classes) if is_per_class else UNKNOWN)
    label, scores = (tensor.name for tensor in node.writes)
    outputs = Tensor(label, "int64", shape[:1], True), Tensor(scores, "float32", shape, True)
    new.nodes.append(replace(node, attributes=attributes | {key: classes}, outputs=outputs))
    return outputs


def _zip_map(node: Node, new: Rewording) -> Tensor:
    classes = _names(node) or map(str, node.argument("classlabels_int64s", ()))
    new.notices.append(
        f"'{node.output.name}' is a row of numbers in place of a map, for the classes "
        f"{abridged(classes, _MOST_NAMED)}."
    )
    return node.inputs[0]


def _feature_extractor(node: Node, new: Rewording) -> Tensor | None:
    """It picks columns of the data, or the class that an ArgMax found."""
    data, picks = node.inputs
    if picks.is_constant and data.rank > 1:
        return new.add("Gather", data, picks.contents.reshape(-1), axis=data.rank - 1)
    if not (data.is_constant and data.rank == 1 and picks.is_static):
        return None
    if data.dtype == "object":
        _tell_of_positions(new, tuple(data.contents))
    table = np.arange(data.size, dtype=np.int64) if data.dtype == "object" else data.contents
    return new.reshape(new.add("Gather", table, picks), (1, picks.size))


def _label_tail(node: Node, new: Rewording) -> Tensor | None:
    """A label is reshaped and cast on its way out, where one ArgMax would do."""
    data, result = node.inputs[0], node.output
    if node.op != "Reshape" and data.dtype == "int64" and result.dtype in ("int64", "object"):
        is_label = new.source(data, "ArgMax", "Gather", *_NUMBERED_CLASSES)
        return data if is_label and not data.is_constant else None
    if view := new.source(data, "Reshape"):
        data = view.inputs[0]
    lookup = new.source(data, "Gather")
    search = lookup and new.source(lookup.inputs[1], "ArgMax")
    if not (lookup and search and lookup.inputs[0].is_constant and lookup.inputs[0].rank == 1):
        return None
    scores, table = search.inputs[0], lookup.inputs[0].contents
    is_plain = search.argument("axis") in (1, -1) and not search.argument("select_last_index")
    if scores.rank != 2 or not is_plain or result.shape not in (scores.shape[:1], data.shape):
        return None
    if table.dtype.kind != "i" or result.dtype not in ("int32", "int64"):
        return None
    classes = table.astype(result.dtype)
    return _label(new, scores, classes, keeps_axis=result.rank == 2)


def _label(new: Rewording, scores: Tensor, classes: Array, keeps_axis: bool) -> Tensor:
    position = new.add("ArgMax", scores, axis=1, keepdims=int(keeps_axis))
    is_position = classes.dtype == np.int64 and np.array_equal(classes, range(classes.size))
    return position if is_position else new.add("Gather", classes, position)


def _names(node: Node) -> tuple[str, ...]:
    names = node.argument("classlabels_strings", ())
    if isinstance(names, Encoded):
        stored = onnx.AttributeProto.FromString(names.attribute).strings
        return tuple(name.decode(errors="replace") for name in stored)
    return tuple(names)


def _tell_of_positions(new: Rewording, names: tuple[str, ...]) -> None:
    if names:
        new.notices.append(
            "The label gives a class by its position, from 0, in place of its name: "
            f"{abridged(names, _MOST_NAMED)}."
        )


def _floats(node: Node, name: str, default: float) -> Array:
    values = node.argument(name)
    return np.array(values if isinstance(values, tuple) else [default], np.float32)


def _as_float(new: Rewording, data: Tensor) -> Tensor:
    return data if data.dtype == "float32" else new.add("Cast", data, to=onnx.TensorProto.FLOAT)


SCIKIT_FORMS = (
    Form((f"{_ML}.Scaler",), Change.STANDARD, _scaler),
    Form((f"{_ML}.Normalizer",), Change.STANDARD, _normalizer),
    Form((f"{_ML}.LinearRegressor",), Change.STANDARD, _linear_regressor),
    Form((f"{_ML}.LinearClassifier",), Change.STANDARD, _linear_classifier),
    Form(tuple(_NUMBERED_CLASSES), Change.STANDARD, _other_classifier),
    Form((f"{_ML}.ZipMap",), Change.DROPPED, _zip_map),
    Form((f"{_ML}.ArrayFeatureExtractor",), Change.STANDARD, _feature_extractor),
    Form(("Reshape", "Cast", "Identity"), Change.STANDARD, _label_tail),
)
