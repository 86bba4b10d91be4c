"""The settings that say how data is read, and the kinds of data that each applies to."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec

from npu_workbench.data.annotations import DETECTION, LETTERBOXES, SEGMENTATION
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    NO_LABELS,
    Preprocessing,
)
from npu_workbench.project.option_kinds import (
    Numbers,
    OptionGroup,
    choice_option,
    number_option,
)
from npu_workbench.project.signal_options import RECORDED, SIGNAL_GROUPS, idle_signal_settings
from npu_workbench.settings.options import Choice, Count, NameList, Option, Settings, Text
from npu_workbench.tasks.detection.decoder import DECODER_TITLES

_USUAL = Preprocessing()
_RAW_TYPES = ("float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "int64")


@dataclass(frozen=True, kw_only=True)
class ClassNames(NameList):
    """A name's place is its number, so one that comes twice stays twice."""

    def _convert(self, value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = [name.strip() for name in value.split(",")]
        return tuple(filter(None, msgspec.convert(value, list[str])))


@dataclass(frozen=True, kw_only=True)
class Assignments(Option[tuple[str, ...]]):
    default: tuple[str, ...] = ()
    form: str

    @property
    def accepted(self) -> str:
        return f"{self.form}, once for each input, separated by commas"

    def _convert(self, value: object) -> tuple[str, ...] | None:
        if isinstance(value, dict):
            value = [f"{name}={given}" for name, given in value.items()]
        items = value.split(",") if isinstance(value, str) else msgspec.convert(value, list[str])
        pairs = [[side.strip() for side in item.split("=", 1)] for item in items if item.strip()]
        is_whole = all(len(pair) == 2 and all(pair) for pair in pairs)
        is_unique = len({pair[0] for pair in pairs}) == len(pairs)
        return tuple(map("=".join, pairs)) if is_whole and is_unique else None


_IMAGES = (
    Choice(
        key="resize",
        label="Resize",
        help="How a picture comes to the size of the model's input. A letterbox keeps its "
        "proportions, and fills the rest.",
        default=_USUAL.resize,
        choices={
            "stretch": "stretch to fit",
            "crop": "crop the centre",
            "pad": "pad with black",
            "letterbox": "letterbox, centred",
            "letterbox_top_left": "letterbox, top left",
        },
        is_a_choice=True,
    ),
    Count(
        key="fill",
        label="Fill",
        help="The grey level around a letterboxed picture.",
        default=_USUAL.fill,
        least=0,
        most=255,
    ),
    number_option(
        "crop_fraction",
        "Crop fraction",
        "How much of the largest centre crop is kept. 0.875 is 224 out of 256.",
        least=0.01,
        most=1,
    ),
    choice_option(
        "interpolation",
        "Interpolation",
        "Pillow's filter for resizing.",
        {"bilinear": "bilinear", "bicubic": "bicubic", "nearest": "nearest pixel"},
    ),
    Choice(
        key="channel_order",
        label="Channel order",
        help="Models that were trained through OpenCV usually take BGR.",
        default=_USUAL.channel_order,
        choices={"rgb": "RGB", "bgr": "BGR"},
        is_a_choice=True,
    ),
)
_DECIMAL = choice_option(
    "decimal",
    "Decimal mark",
    "Needed only where a number such as 1,234 can be read in two ways.",
    {AUTO: "from the file", "point": "1.5", "comma": "1,5"},
)
_VALUES = (
    Numbers(
        key="mean",
        label="Mean",
        help="Subtracted from pixels of 0 to 255, audio of −1 to 1, table values or features. "
        "One value, or one for each channel in the model's order.",
        default=_USUAL.mean,
        is_a_choice=True,
    ),
    Numbers(
        key="scale",
        label="Scale",
        help="Multiplies what is left after the mean. A quotient such as 1/255 will do.",
        default=_USUAL.scale,
        is_a_choice=True,
    ),
    choice_option(
        "layout",
        "Layout",
        "Where the channels stand in the model's input.",
        {
            AUTO: "from the model",
            CHANNELS_FIRST: "channels first (NCHW)",
            CHANNELS_LAST: "channels last (NHWC)",
        },
    ),
)
_RAW_TYPE = choice_option(
    "raw_type",
    "Number type",
    "Of the values in the file, which are little-endian.",
    {AUTO: "the input's own"} | {name: name for name in _RAW_TYPES},
)
_RANDOM = (
    Count(
        key="random_samples",
        label="Samples",
        help="How many random samples are drawn.",
        default=_USUAL.random_samples,
        most=100_000,
    ),
    number_option("random_low", "Lowest value", "In the units of the model's input.", -1e30, 1e30),
    number_option(
        "random_high", "Highest value", "In the units of the model's input.", -1e30, 1e30
    ),
)
CLASSES = ClassNames(
    key="classes",
    label="Classes",
    help="Their names in the order of the model's outputs, or a file that lists them. Without any, "
    "names are sorted, and the float model must bear that out.",
)
_LABELS = (
    Text(
        key="labels",
        label="Labels",
        help="In the data's folder or beside it: a table, an array, COCO JSON, or a folder of YOLO "
        "text, VOC XML or PNG masks. The usual names are found unasked. "
        f"With {NO_LABELS}, the data goes without labels.",
    ),
    Text(
        key="label_column",
        label="Label column",
        help="By name or by number from 1. One called label, target or class is found unasked.",
    ),
    CLASSES,
    choice_option(
        "task",
        "Task",
        "What the outputs mean, where the model and the labels mislead.",
        {
            AUTO: "from the model and data",
            "classification": "classification",
            "regression": "regression",
            "anomaly": "anomaly detection",
            DETECTION: "object detection",
            SEGMENTATION: "segmentation",
        },
    ),
    choice_option("decoder", "Decoder", "How a detector's outputs become boxes.", DECODER_TITLES),
)
_OTHER_INPUTS = (
    Assignments(
        key="feedback",
        label="State",
        help="Feeds an input with what an output gave for the sample before, as in state=stateN.",
        form="INPUT=OUTPUT",
    ),
    Assignments(
        key="constants",
        label="Constants",
        help="Fills an input with one value, as in sr=16000. For state, the value it starts with.",
        form="INPUT=VALUE",
    ),
)

OTHER_INPUTS = OptionGroup("Inputs", frozenset(DataKind), _OTHER_INPUTS)
OPTION_GROUPS = (
    OptionGroup("Images", frozenset({DataKind.IMAGES}), _IMAGES),
    *SIGNAL_GROUPS,
    OptionGroup("Values", RECORDED | {DataKind.IMAGES}, _VALUES),
    OptionGroup("Raw tensors", frozenset({DataKind.RAW}), (_RAW_TYPE,)),
    OptionGroup("Random data", frozenset({DataKind.RANDOM}), _RANDOM),
    OptionGroup("Labels and tables", frozenset(DataKind) - {DataKind.RANDOM}, (*_LABELS, _DECIMAL)),
    OTHER_INPUTS,
)
DATA_OPTIONS = {option.key: option for group in OPTION_GROUPS for option in group.options}


def preprocessing_of(settings: Settings) -> Preprocessing:
    return Preprocessing(**{key: option.of(settings) for key, option in DATA_OPTIONS.items()})


def states_range(settings: Settings) -> bool:
    return "mean" in settings or "scale" in settings


def groups_for(kinds: Collection[DataKind]) -> list[OptionGroup]:
    return [group for group in OPTION_GROUPS if not group.kinds.isdisjoint(kinds)]


def options_named_in(message: str) -> list[Option[Any]]:
    """The settings that a complaint about data mentions, less quoted names and file names."""
    words = re.findall(r"'[^']*'|\w+(?:[./-]\w+)*", message)
    return [DATA_OPTIONS[word] for word in dict.fromkeys(words) if word in DATA_OPTIONS]


def idle_data_settings(settings: Settings) -> dict[str, str]:
    """The keys that have no effect in this combination of settings, and why."""
    steps = preprocessing_of(settings)
    idle = idle_signal_settings(steps)
    if steps.resize != "crop":
        idle["crop_fraction"] = "It needs resize=crop."
    if "resize" in settings and steps.resize not in LETTERBOXES:
        idle["fill"] = "It needs a letterbox."
    if steps.task not in (AUTO, DETECTION):
        idle["decoder"] = "It needs a detector."
    return idle
