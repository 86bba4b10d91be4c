"""TIDL's other compile options. They change nothing here, and reach the hand-off once set."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from npu_workbench.base.wording import some_of
from npu_workbench.settings.advice import Conflict, reset
from npu_workbench.settings.options import Choice, Count, Flag, NameList, Option, Settings, Text
from npu_workbench.targets.tidl.option_kinds import Fraction, Prototxt
from npu_workbench.targets.tidl.socs import Soc

AnyOption = TypeVar("AnyOption", bound=Option[Any])

_TOP_LEVEL = ("model_type", "debug_level", "ti_internal_nc_flag")
_NOT_EMULATED = " It is not emulated."
_NOT_ESTIMATED = " The latency estimate does not follow it."


def _passed_on(kind: type[AnyOption], key: str, label: str, help: str, **fields: Any) -> AnyOption:
    """A key without a colon is one of the advanced options, unless TI keeps it at the top."""
    is_whole = ":" in key or key in _TOP_LEVEL
    return kind(
        key=key if is_whole else f"advanced_options:{key}",
        label=label,
        help=help,
        affects_output=True,
        is_advanced=True,
        **fields,
    )


def _flag(key: str, label: str, help: str, default: bool = False) -> Flag:
    return _passed_on(Flag, key, label, help, default=default)


def _override(key: str, label: str, help: str, least: int, most: int) -> Count:
    """A whole number whose least value leaves the matter to TI's tools."""
    limits = {"default": least, "least": least, "most": most}
    return _passed_on(Count, key, label, help, least_means="not set", **limits)


def _noted(note: str, *options: Option[Any]) -> tuple[Option[Any], ...]:
    return tuple(replace(option, help=option.help + note) for option in options)


_OF_CALIBRATION = _noted(
    _NOT_EMULATED,
    _passed_on(
        Fraction,
        "mixed_precision_factor",
        "Mixed precision factor",
        "TI's tools widen layers to 16 bits until the latency has grown by this factor.",
        least=1,
    ),
    _passed_on(
        Choice,
        "enable_tfr_optimization",
        "Transformer calibration",
        "Keeps the float model's ranges while a transformer is calibrated.",
        default=0,
        choices={0: "off", 1: "float ranges", 2: "reserved"},
    ),
    _passed_on(
        Prototxt,
        "quant_params_proto_path",
        "File of ranges",
        "TI's tools take the ranges from this file or, if it does not exist, write them to it.",
    ),
)
OF_CALIBRATION = tuple(replace(each, affects_output=False) for each in _OF_CALIBRATION)
"""Setting one asks for TI's calibration, which turns Refine off and so changes the program."""

_OF_DETECTION = _noted(
    _NOT_EMULATED,
    _passed_on(
        Choice,
        "model_type",
        "Model type",
        "Tells TI's tools that the model is a detector.",
        default="",
        choices={"": "not stated", "OD": "object detection"},
    ),
    _override(
        "object_detection:meta_arch_type",
        "Detection architecture",
        "1 TFLite SSD, 3 ONNX SSD, 4 YOLOv3, 5 RetinaNet, 6 YOLOX, v5 or v7, 7 PointPillars, "
        "8 YOLOv8.",
        -1,
        99,
    ),
    _passed_on(
        Prototxt,
        "object_detection:meta_layers_names_list",
        "Detection prototxt",
        "Describes the heads for TI's detection layer.",
    ),
    _passed_on(
        Fraction,
        "object_detection:confidence_threshold",
        "Least confidence",
        "Takes the place of the prototxt's threshold on scores.",
        most=1,
    ),
    _passed_on(
        Fraction,
        "object_detection:nms_threshold",
        "Most overlap",
        "Takes the place of the prototxt's threshold for suppression.",
        most=1,
    ),
    _override(
        "object_detection:nms_type", "Suppression", "0 upright, 1 rotated, 2 circular.", -1, 2
    ),
    _override("object_detection:top_k", "Boxes before", "How many enter suppression.", -1, 10**6),
    _override("object_detection:keep_top_k", "Boxes kept", "How many are left at most.", -1, 10**6),
)
MODEL_TYPE, META_ARCHITECTURE, META_LAYERS = _OF_DETECTION[:3]

_OF_NUMBERS = _noted(
    _NOT_EMULATED,
    _passed_on(
        NameList,
        "custom_layers_names_list",
        "Custom layers",
        "The outputs of nodes that run in your own C7x kernels.",
    ),
    _flag("enable_custom_layers", "Use custom layers", "Lets your own C7x kernels take layers."),
    _passed_on(
        Text,
        "net_inelement_type",
        "Types of the inputs",
        "What each input is converted to, by TI's numbers: 0 uint8, 1 int8, 2 uint16, 3 int16.",
    ),
    _flag(
        "pre_batchnorm_fold", "Fold leading BatchNorm", "Merges it into the Conv after it.", True
    ),
)

_OF_SPEED = _noted(
    _NOT_ESTIMATED,
    _flag("high_resolution_optimization", "Tile large maps", "Works on large planes in pieces."),
    _flag("batch_mode", "Batch along the width", "Joins a batch's items side by side."),
    _flag("packetize_mode", "Pack sparse weights", "Leaves zeros out of the stored weights."),
    _flag("optimize_batchnorm_higherdims", "Merge BatchNorm axes", "Merges its outer axes."),
    _flag("graph_optimization_level", "Optimize the graph", "TI's experimental rewrites."),
    _flag("enable_shape_folding", "Fold shapes", "The same rewrites, as 11_02_04_00 names them."),
)
_HIGH_RESOLUTION = _OF_SPEED[0]

CORE_LISTS = _noted(
    _NOT_ESTIMATED,
    *(
        _passed_on(NameList, f"{key}_layers_names_list", label, f"In low-latency mode, {effect}.")
        for key, label, effect in (
            ("single_core", "Layers on one core", "these layers are not split"),
            ("m_spatial_split", "Layers split by rows", "each core takes some of their rows"),
            ("m_channel_split", "Layers split by channels", "each takes some of their channels"),
        )
    ),
)

_OF_THE_TOOLS = (
    _passed_on(Count, "debug_level", "Debug level", "1 prints more.", default=0, least=0, most=6),
    _flag(
        "partial_init_during_compile",
        "Start faster",
        "Does part of the board's set-up while compiling. TI's host emulation then cannot run it.",
    ),
    _flag(
        "enable_rt_multi_subgraph_support", "One binary", "Joins the subgraphs of a whole model."
    ),
    _passed_on(Text, "network_name", "Network name", "Starts the names of the binaries."),
    _passed_on(Text, "log_file_name", "Log file", "Where TI's tools write their messages."),
    _passed_on(Text, "temp_buffer_dir", "Folder for buffers", "In place of /dev/shm."),
    _passed_on(Text, "nc_temp_info_dir", "Folder for the planner", "In place of /tmp."),
    _override("ti_internal_nc_flag", "Planner flags", "TI's examples use 1601.", -1, 2**31 - 1),
)


@cache
def passed_on_options(soc: Soc) -> tuple[Option[Any], ...]:
    modes = {0: "one core", 1: "throughput", 2: "low latency"}
    of_cores = _noted(
        _NOT_ESTIMATED,
        _passed_on(
            Choice,
            "inference_mode",
            "Use of the cores",
            "For throughput, each core takes some of the batch. For low latency, some of a layer.",
            default=0,
            choices=modes if soc.cores > 1 else {0: modes[0]},
            refused={} if soc.cores > 1 else dict.fromkeys((1, 2), "this SoC has one C7x core"),
        ),
        _passed_on(
            Count, "num_cores", "C7x cores", "How many are used.", default=1, most=soc.cores
        ),
    )
    return (
        *OF_CALIBRATION,
        *_OF_DETECTION,
        *of_cores,
        *CORE_LISTS,
        *_OF_SPEED,
        *_OF_NUMBERS,
        *_OF_THE_TOOLS,
    )


def changed_options(soc: Soc, settings: Settings) -> list[Option[Any]]:
    return [option for option in passed_on_options(soc) if option.of(settings) != option.default]


def unfollowed_options(soc: Soc, settings: Settings) -> Iterator[str]:
    """Notices about settings that TI's tools will follow, and the figures here do not."""
    changed = changed_options(soc, settings)
    for note, figure in (
        (_NOT_EMULATED, "emulated accuracy"),
        (_NOT_ESTIMATED, "latency estimate"),
    ):
        if keys := [option.key for option in changed if option.help.endswith(note)]:
            yield f"TI's compiler gets {some_of(keys)}, which the {figure} does not follow."


def tiling_conflicts(wide_outputs: NameList, settings: Settings) -> list[Conflict]:
    if not (_HIGH_RESOLUTION.of(settings) and wide_outputs.of(settings)):
        return []
    reason = f"TI's importer refuses {_HIGH_RESOLUTION.key} together with {wide_outputs.key}."
    ways = (reset("Do not tile", _HIGH_RESOLUTION), reset("Keep outputs at 8 bits", wide_outputs))
    return [Conflict(reason, ways)]
