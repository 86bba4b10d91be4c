"""The settings that decide what TIDL offloads, with TI's keys and defaults."""

from npu_workbench.settings.options import Choice, Count, NameList, Settings
from npu_workbench.targets.tidl.option_kinds import Switch
from npu_workbench.targets.tidl.releases import RELEASES
from npu_workbench.targets.vendor.toolchain import Version

_USUAL_NODES, _USUAL_QDQ_NODES = 864, 2048

MOST_SUBGRAPHS = Count(
    key="max_num_subgraphs",
    label="Most subgraphs",
    help="Beyond this number, the subgraphs with the fewest nodes return to the Arm cores. "
    "The default is the importer's; TI's documentation says 1.",
    default=16,
    most=16,
    affects_placement=True,
)
MOST_NODES = Count(
    key="advanced_options:max_num_subgraph_nodes",
    label="Most nodes in a subgraph",
    help=f"A larger subgraph is split evenly. 0 leaves it to TIDL: {_USUAL_NODES} nodes, "
    f"or {_USUAL_QDQ_NODES} in a pre-quantized model.",
    default=0,
    least=0,
    most=100_000,
    affects_placement=True,
)
DENIED_NODES = NameList(
    key="deny_list:layer_name",
    label="Denied nodes",
    help="These nodes stay on the Arm cores. A node without a name answers to its first output.",
    affects_placement=True,
)
DENIED_TYPES = NameList(
    key="deny_list:layer_type",
    label="Denied operators",
    help="Nodes of these operator types stay on the Arm cores.",
    affects_placement=True,
)
OLD_DENIED_TYPES = NameList(
    key="deny_list",
    label="Denied operators (old key)",
    help=f"What older configurations call {DENIED_TYPES.key}.",
    affects_placement=True,
)
ALLOWED_NODES = NameList(
    key="allow_list:layer_name",
    label="Allowed nodes",
    help="Only these nodes may be offloaded, if they meet the rules. It excludes the deny lists.",
    affects_placement=True,
)
DATA_CONVERSION = Choice(
    key="advanced_options:add_data_convert_ops",
    label="Convert data on the C7x",
    help="Which ends of a subgraph the C7x converts, in place of the Arm cores. "
    "A Cast is offloaded only with this.",
    default=0,
    choices={0: "neither", 1: "inputs", 2: "outputs", 3: "inputs and outputs"},
    affects_placement=True,
)
NO_OPTIMIZER = Switch(
    key="disable_onnx_optimizer",
    label="onnxruntime's optimizer",
    help="TI asks for it to be off for transformers, both when compiling and when running. "
    "With it off, TIDL sees the graph as it is.",
    default="auto",
    choices={"auto": "off for transformers", "true": "off", "false": "on"},
    affects_placement=True,
    is_advanced=True,
)
FIRMWARE = Version(
    key="advanced_options:c7x_firmware_version",
    label="C7x firmware",
    help="The board's firmware, if it is older than the tools. Some operators need a newer one.",
    default="",
    choices={"": "as the tools", **{release.tag: "" for release in RELEASES}},
    separator="_",
    short_forms={},
    affects_placement=True,
    is_advanced=True,
)

PLACEMENT_OPTIONS = (
    MOST_SUBGRAPHS,
    MOST_NODES,
    DENIED_NODES,
    DENIED_TYPES,
    OLD_DENIED_TYPES,
    ALLOWED_NODES,
    DATA_CONVERSION,
    FIRMWARE,
)


def most_nodes(settings: Settings, is_prequantized: bool) -> int:
    return MOST_NODES.of(settings) or (_USUAL_QDQ_NODES if is_prequantized else _USUAL_NODES)
