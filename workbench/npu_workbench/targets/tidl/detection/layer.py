"""Which nodes TIDL's detection layer replaces, and what the hand-off needs for it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from npu_workbench.base.arrays import shape_text
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.settings.options import Settings
from npu_workbench.targets.tidl.compile_options import META_ARCHITECTURE, META_LAYERS
from npu_workbench.targets.tidl.detection.heads import LOGITS_FIRST, YOLO, YOLOV8, YoloHead
from npu_workbench.tasks.tail import find_tail

_BLOCKS = {
    3: "caffe_ssd",
    4: "tidl_yolo",
    5: "tidl_retinanet",
    YOLO: "tidl_yolo",
    YOLOV8: "caffe_ssd",
}
"""By TI's number of the architecture. A prototxt for any other is passed on unread."""
_OFF = META_ARCHITECTURE.default

OWN_OUTPUTS = (
    "TIDL's detection layer answers with its chosen boxes in place of the model's outputs, so "
    "results on the board cannot be compared with the emulator's value by value. TI promises the "
    "layer only for its own exports."
)


def implied_fixes(graph: Graph, settings: Settings) -> tuple[str, ...]:
    if META_ARCHITECTURE.of(settings) != YOLO or META_LAYERS.of(settings):
        return ()
    joins = (node for node in find_tail(graph).nodes if LOGITS_FIRST.applies(node, graph))
    return tuple(f"{LOGITS_FIRST.name}:{node.output.name}" for node in joins)


def replaced_nodes(graph: Graph, settings: Settings) -> tuple[Node, ...]:
    """All that follows the heads. None unless the settings ask for the layer."""
    reached, nodes = {tensor.name for tensor in _heads(graph, settings)}, []
    for node in graph.nodes if reached else ():
        if any(tensor.name in reached for tensor in node.variables):
            reached.update(tensor.name for tensor in node.writes)
            nodes.append(node)
    return tuple(nodes)


def written_prototxt(graph: Graph, settings: Settings) -> bytes | None:
    """None where the layer is off, or the user has brought a prototxt."""
    from npu_workbench.targets.tidl.detection.prototxt import prototxt_of  # late, for the window

    architecture = META_ARCHITECTURE.of(settings)
    if architecture == _OFF or META_LAYERS.of(settings):
        return None
    return prototxt_of(YoloHead.of(graph, architecture).fields()).encode()


def _heads(graph: Graph, settings: Settings) -> Sequence[Tensor]:
    architecture, own = META_ARCHITECTURE.of(settings), META_LAYERS.of(settings)
    if architecture == _OFF and own:
        raise InputError(f"TIDL reads {META_LAYERS.key} only if {META_ARCHITECTURE.key} is set.")
    if architecture == _OFF or (own and architecture not in _BLOCKS):
        return ()
    if not own:
        return YoloHead.of(graph, architecture).inputs
    from npu_workbench.targets.tidl.detection.prototxt import read_prototxt

    path, kind = Path(own), _BLOCKS[architecture]
    if not (blocks := read_prototxt(path).get(kind)):
        raise InputError(
            f"{path.name} has no {kind}, which {META_ARCHITECTURE.key}={architecture} takes."
        )
    if fault := next((fault for block in blocks for fault in _faults(block, graph)), None):
        raise InputError(f"{path.name} does not fit the model. {fault}")
    return [graph.tensors[name] for block in blocks for name in _inputs(block)]


def _inputs(block: dict[str, Any]) -> list[str]:
    levels = (*block.get("yolo_param", ()), *block.get("head_param", ()))
    lists = (block.get(f"{kind}_input", ()) for kind in ("box", "class", "reg"))
    return [*(name for names in lists for name in names), *(level["input"] for level in levels)]


def _faults(block: dict[str, Any], graph: Graph) -> Iterator[str]:
    """A name that matches nothing crashes TI's compiler, and a wrong size gives wrong boxes."""
    if not (names := _inputs(block)):
        yield "It names no tensor."
    for name in (name for name in names if name not in graph.producers):
        yield str(unknown_name("tensor", name, graph.producers))
        return
    outputs = [tensor.name for tensor in graph.outputs]
    for name in (name for name in block.get("output", ()) if name not in outputs):
        yield str(unknown_name("output", name, outputs))
    plane = graph.inputs[0].shape[2:]
    if (stated := (block.get("in_height"), block.get("in_width"))) not in (plane, (None, None)):
        yield f"It is for pictures of {stated[1]}×{stated[0]}, not {shape_text(plane[::-1])}."
    output = block.get("detection_output_param", {})
    classes, is_plain = output.get("num_classes", 0), not output.get("num_keypoint")
    for level in block.get("yolo_param", ()):
        anchors, name = len(level.get("anchor_width", ())), level["input"]
        if anchors != len(level.get("anchor_height", ())):
            yield f"The anchors of '{name}' have more widths than heights, or fewer."
        if is_plain and graph.tensors[name].shape[1:2] != (wanted := anchors * (classes + 5),):
            yield f"Its anchors and {classes} classes need {wanted} channels in '{name}'."
    if len(block.get("box_input", ())) != len(block.get("class_input", ())):
        yield "It needs a box_input for each class_input."
    for name in block.get("class_input", ()) if classes else ():
        if any(channels % classes for channels in graph.tensors[name].shape[1:2]):
            yield f"The channels of '{name}' are no multiple of its {classes} classes."
