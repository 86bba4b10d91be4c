"""What the NPU accepts. A float layer is judged as the workbench would export it."""

from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import is_depthwise, window_of
from npu_workbench.placement.rules import Rulebook
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tinpu.sources import C2000WARE, COMPILER_GUIDE, GUIDELINES

CHANNEL_MULTIPLE = 4
BOOK = Rulebook[Layer]("tinpu")


def npu_kind(layer: Layer) -> str | None:
    """TI's name for the kind of layer, if the NPU has one."""
    if layer.kind is not Kind.CONV:
        return {Kind.DENSE: "FC", Kind.AVERAGE: "AVGPOOL", Kind.MAX_POOL: "MAXPOOL"}.get(layer.kind)
    if is_depthwise(layer.head):
        return "DWCONV"
    if max(window_of(layer.head).kernel) == 1:
        return "PWCONV"
    return "FCONV" if layer.inputs[0].shape[1] == 1 else "GCONV"


@BOOK.rule(
    limit="The NPU runs convolutions, dense layers and pools, with their scaling and ReLU.",
    source=COMPILER_GUIDE,
    remedy="Build the network from those layers, or accept the CPU's time for this one.",
)
def layer_kind(layer: Layer) -> str | None:
    return None if npu_kind(layer) else f"{layer.head.op} matches none of the NPU's patterns."


@BOOK.rule(
    "FCONV",
    "GCONV",
    "DWCONV",
    "PWCONV",
    "AVGPOOL",
    "MAXPOOL",
    limit=f"Output channels come in multiples of {CHANNEL_MULTIPLE}.",
    source=GUIDELINES,
    remedy="Pad the channels with zeros.",
)
def output_channels(layer: Layer) -> str | None:
    channels = layer.output.shape[1]
    return f"The output has {channels}." if channels % CHANNEL_MULTIPLE else None


@BOOK.rule(
    "FC",
    limit="On the C28x, TI's compiler sends dense layers to its tuned software routine, "
    "although its report shows them as offloaded.",
    source=C2000WARE,
    remedy=f"Write it as a 1×1 convolution with channels in multiples of {CHANNEL_MULTIPLE}.",
    outcome=Placement.SOFTWARE,
    devices=["f28p55x"],
)
def dense_in_software(_: Layer) -> str:
    return "This is a dense layer."
