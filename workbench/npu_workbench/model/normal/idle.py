"""Nodes that exporters add, and that change nothing."""

from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.normal.forms import Change, Form, Rewording


def _idle_cast(node: Node, _: Rewording) -> Tensor | None:
    data = node.inputs[0]
    return data if data.dtype and data.dtype == node.output.dtype else None


def _idle_choice(node: Node, _: Rewording) -> Tensor | None:
    condition = node.inputs[0].value
    if condition is None or condition.any() != condition.all():
        return None
    chosen = node.inputs[1 if condition.any() else 2]
    return chosen if chosen.is_static and chosen.shape == node.output.shape else None


def _guarded_softmax(node: Node, new: Rewording) -> Tensor | None:
    """PyTorch's attention replaces the NaN of a row of −inf. No mask keeps its −inf."""
    test, data = new.source(node.inputs[0], "IsNaN"), node.inputs[2]
    is_guard = test and test.inputs[0].name == data.name and data.shape == node.output.shape
    return data if is_guard and new.source(data, "Softmax") else None


IDLE_FORMS = (
    Form(("Cast", "CastLike"), Change.DROPPED, _idle_cast),
    Form(("Where",), Change.DROPPED, _idle_choice),
    Form(("Where",), Change.DROPPED, _guarded_softmax),
)
