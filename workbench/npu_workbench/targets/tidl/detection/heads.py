"""Describe a YOLO's head to TIDL, from the tensors that its decode tail reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.targets.tidl.compile_options import META_ARCHITECTURE, META_LAYERS
from npu_workbench.tasks.detection.grids import YOLOV8_BINS
from npu_workbench.tasks.tail import cut_off_tail, find_tail

YOLO, YOLOV8 = 6, 8
"""TI's numbers for the architectures."""
_ANCHORS = 3
_SUPPRESSION = {
    "share_location": True,
    "background_label_id": -1,
    "nms_param": {"nms_threshold": 0.45, "top_k": 200},
    "keep_top_k": 200,
    "confidence_threshold": 0.3,
}
"""As in TI's examples. Its compile options override them."""


class LogitsFirst(Rewrite):
    """concat(a, sigmoid(b), sigmoid(c)) = concat(j[:n], sigmoid(j[n:])), with j = concat(a, b, c)

    TIDL's layer applies the sigmoid itself, and so must be given j.
    """

    def matches(self, node: Node) -> bool:
        return node.op == "Concat" and node.argument("axis") == 1 and len(node.variables) == 3

    def applies(self, node: Node, graph: Graph) -> bool:
        makers = [graph.producers.get(tensor.name) for tensor in node.variables]
        are_sigmoids = [maker is not None and maker.op == "Sigmoid" for maker in makers]
        return are_sigmoids == [False, True, True] and super().applies(node, graph)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        boxes, *scores = node.inputs
        logits = (edit.graph.producers[tensor.name].inputs[0] for tensor in scores)
        joined, first = edit.add("Concat", boxes, *logits, axis=1), boxes.shape[1]
        rest = edit.add("Sigmoid", edit.slice(joined, 1, range(first, joined.shape[1])))
        return edit.add("Concat", edit.slice(joined, 1, range(first)), rest, axis=1)

    def tidied(self, graph: Graph) -> Graph:
        return graph.pruned()


LOGITS_FIRST = LogitsFirst("logits-first", "Join the logits before their sigmoids")


@dataclass(frozen=True)
class YoloHead:
    graph: Graph
    levels: Sequence[Sequence[Tensor]]
    """The finest first. Each is one tensor or, for YOLOv8, the boxes and then the classes."""
    anchors: int

    @classmethod
    def of(cls, graph: Graph, architecture: int) -> "YoloHead":
        planes = defaultdict(list)
        for tensor in find_tail(graph).heads:
            planes[prod(tensor.shape[2:])].append(tensor)
        levels = [_as_given(planes[cells], graph) for cells in sorted(planes, reverse=True)]
        forms = {tuple(tensor.shape[1] for tensor in level) for level in levels}
        form = forms.pop() if len(forms) == 1 and len(graph.outputs) == 1 else ()
        is_v8 = len(form) == 2 and form[0] == 4 * YOLOV8_BINS
        rows = graph.outputs[0].shape[1:2]
        anchors = next((n for n in (1, _ANCHORS) if rows == (n * sum(planes),)), 0)
        if not (is_v8 or (len(form) == 1 and anchors)):
            raise InputError(
                "The workbench describes a YOLOv5, v8 or X with one output that ends in its decode "
                f"tail. For this model, give a prototxt as {META_LAYERS.key}."
            )
        if architecture != (fitting := YOLOV8 if is_v8 else YOLO):
            raise InputError(f"This head needs {META_ARCHITECTURE.key}={fitting}.")
        return cls(graph, levels, 0 if is_v8 else anchors)

    @property
    def inputs(self) -> list[Tensor]:
        return [tensor for level in self.levels for tensor in level]

    def fields(self) -> dict[str, Any]:
        height, width = self.graph.inputs[0].shape[2:]
        block = {"in_width": width, "in_height": height, "output": [self.graph.outputs[0].name]}
        channels = self.levels[0][-1].shape[1]
        if not self.anchors:
            boxes, classes = ([level[at].name for level in self.levels] for at in (0, 1))
            block |= {"box_input": boxes, "class_input": classes, "score_converter": "SIGMOID"}
            block |= {"head_param": [{"input": name} for name in classes + boxes]}
            return _top("yolo_v8", "caffe_ssd", block, channels, "CODE_TYPE_DIST2BBOX")
        strides = [[[width / head.shape[3], height / head.shape[2]]] for head in self.inputs]
        sizes = np.array(strides) if self.anchors == 1 else self._anchor_sizes()
        block["yolo_param"] = [
            {"input": head.name, "anchor_width": across, "anchor_height": down}
            for head, (across, down) in zip(
                self.inputs, sizes.transpose(0, 2, 1).tolist(), strict=True
            )
        ]
        name, code = ("yolox", "X") if self.anchors == 1 else ("yolov5", "V5")
        return _top(
            name, "tidl_yolo", block, channels // self.anchors - 5, f"CODE_TYPE_YOLO_{code}"
        )

    def _anchor_sizes(self) -> Array:
        """With logits of 0, each box is its own anchor."""
        from npu_workbench.model.onnx.writer import float_session  # late, as it needs onnx

        tail = cut_off_tail(self.graph, self.inputs)
        assert tail
        zeros = {head.name: np.zeros(head.shape, head.dtype) for head in self.inputs}
        (rows,) = float_session(tail)(zeros).values()
        cells = np.repeat([prod(head.shape[2:]) for head in self.inputs], _ANCHORS)
        sizes = rows[0, np.cumsum(cells) - cells, 2:4].astype(float)
        return np.asarray(sizes.round(3).reshape(-1, _ANCHORS, 2))


def _as_given(level: Sequence[Tensor], graph: Graph) -> Sequence[Tensor]:
    """YOLOX has three convolutions a level, and TIDL takes them joined."""
    join = graph.sole_consumer(level[0]) if len(level) == 3 else None
    return (
        [join.output] if join and join.op == "Concat" and set(join.inputs) == set(level) else level
    )


def _top(name: str, kind: str, block: dict[str, Any], classes: int, code: str) -> dict[str, Any]:
    output = _SUPPRESSION | {"num_classes": classes, "code_type": code}
    return {"name": name, kind: [block | {"name": name, "detection_output_param": output}]}
