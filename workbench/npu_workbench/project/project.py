"""Everything that the user has chosen, as one immutable value."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.base.wording import table_text
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.classes import classes_in, names_a_file
from npu_workbench.project.data_options import CLASSES, DATA_OPTIONS, preprocessing_of
from npu_workbench.project.monitor import Converter, Level, Monitoring, Positive
from npu_workbench.project.review import Review, Variant
from npu_workbench.project.signal_options import DECISION_KEYS, FEATURES
from npu_workbench.quantize.training.records import TrainingSettings
from npu_workbench.settings.advice import Conflict
from npu_workbench.settings.options import Option, Value, setting_text
from npu_workbench.targets.catalog import option_named, target_named
from npu_workbench.targets.target import Target

FASTEST_RATE = 100_000
NO_MODEL = Path()
"""In a project that is never saved, and only holds the set-up of Monitor."""
FixedShape = tuple[Annotated[int, Meta(ge=1, le=2**31)], ...]


class Waveform(StrEnum):
    DATA = "data"
    RAMP = "ramp"
    SINE = "sine"
    SQUARE = "square"
    CHIRP = "chirp"
    NOISE = "noise"


class Stimulus(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What Monitor feeds to the model."""

    waveform: Waveform = Waveform.DATA
    low: Level = -1.0
    high: Level = 1.0
    frequency: Positive = 1.0
    """Of the waveform, in hertz."""
    rate: Annotated[float, Meta(gt=0, le=FASTEST_RATE)] = 20.0
    """Inferences a second, unless the data has a sample rate."""
    end_frequency: Positive = 10.0
    sweep: Positive = 5.0
    """The seconds in which a chirp goes from its frequency to its end frequency."""
    data: Path | None = None
    """A file, folder or recording to play in place of the project's data."""
    label: str = ""
    """Only samples of this class are played."""
    adc: Converter = Converter()
    dac: Converter = Converter()


class Project(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    model: Path
    target: str
    calibration: Path | None = None
    """A file, a folder, or data.kinds.RANDOM."""
    evaluation: Path | None = None
    results: tuple[Path, ...] = ()
    """What is read back from the vendor's tools and the board: files and folders."""
    shapes: dict[str, FixedShape] = {}
    settings: dict[str, Value] = {}
    """Only what the user has chosen, for the data, this target or any other."""
    trained: Path | None = None
    """Fine-tuned weights: an attachment."""
    training: TrainingSettings = field(default=TrainingSettings(), name="regimen")
    stimulus: Stimulus = Stimulus()
    monitor: Monitoring = Monitoring()
    review: Review = Review()
    limits: dict[str, float] = {}
    """By the keys of limits.QUANTITIES."""
    variants: tuple[Variant, ...] = ()

    def __str__(self) -> str:
        rows = [("Model", str(self.model)), ("Target", str(self.chip))]
        data = {"Calibration": self.calibration, "Evaluation": self.evaluation}
        rows += [(role, str(path)) for role, path in data.items() if path]
        rows += [(f"Shape of {name}", shape_text(shape)) for name, shape in self.shapes.items()]
        rows += [(key, setting_text(value)) for key, value in self.settings.items()]
        return table_text(rows + [("Weights", "fine-tuned")] * bool(self.trained))

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))

    @property
    def chip(self) -> Target:
        return target_named(self.target)

    @property
    def conflicts(self) -> tuple[Conflict, ...]:
        return self.chip.conflicts(self.settings)

    @property
    def recipe(self) -> "Project":
        """The part that compiled results depend on."""
        return replace(
            self,
            results=(),
            training=TrainingSettings(),
            stimulus=Stimulus(),
            monitor=Monitoring(),
            review=Review(),
            limits={},
            variants=(),
        )

    @property
    def effective_settings(self) -> dict[str, Value]:
        """Every option of the target, defaults included, and those of the data that are set."""
        of_data = {key: value for key, value in self.settings.items() if key in DATA_OPTIONS}
        settings = self.chip.tolerated(self.settings)
        return {option.key: option.of(settings) for option in self.chip.options} | of_data

    @property
    def departures(self) -> dict[str, Value]:
        """The effective settings that are not the vendor's defaults, whoever has chosen them."""
        effective = self.effective_settings.items()
        return {key: value for key, value in effective if value != self.option(key).default}

    @property
    def program_settings(self) -> dict[str, Value]:
        """The effective settings that can change the program."""
        others = {
            option.key for option in self.chip.options if option.affects_output
        } | DECISION_KEYS
        return {key: value for key, value in self.effective_settings.items() if key not in others}

    @property
    def preprocessing(self) -> Preprocessing:
        return preprocessing_of(self.settings)

    def with_settings(self, changes: Mapping[str, object], folder: Path = Path()) -> "Project":
        """An empty value takes a setting back. A file of classes is sought in `folder` first."""
        settings = dict(self.settings)
        for key, value in changes.items():
            option = self.option(key)
            if option.is_a_choice and isinstance(value, str) and not value.strip():
                settings.pop(key, None)
                continue
            if option is CLASSES:
                value = self._classes(CLASSES.parse(value), folder)
            if option is FEATURES and isinstance(value, str):
                value = FEATURES.imported(value.strip(), folder)
            settings[key] = option.parse(value)
            if settings[key] == option.default and not option.is_a_choice:
                del settings[key]
        return replace(self, settings=settings)

    def _classes(self, names: tuple[str, ...], folder: Path) -> list[str]:
        if len(names) != 1 or not names_a_file(names[0]):
            return list(names)
        data = filter(None, (self.calibration, self.evaluation))
        beside = [place for path in data for place in (path, path.parent)]
        return classes_in(names[0], [folder, *beside, self.model.parent])

    def option(self, key: str) -> Option[Any]:
        try:
            return DATA_OPTIONS.get(key) or option_named(key, self.chip)
        except InputError:
            known = [*DATA_OPTIONS, *(option.key for option in self.chip.options)]
            if DATA_OPTIONS.keys() & get_close_matches(key, known, n=1, cutoff=0.7):
                raise unknown_name("setting", key, DATA_OPTIONS) from None
            raise


def parse_shape(text: str) -> Shape:
    """As people write one: 1,3,224,224 or 1x3x224x224 or [1, 3, 224, 224]."""
    sizes = re.findall(r"[^\s,x×()\[\]]+", text)
    try:
        return tuple(msgspec.convert(sizes, FixedShape, strict=False))
    except msgspec.ValidationError:
        raise InputError(
            f"'{text}' is not a shape. Give positive whole numbers, such as 1,3,224,224."
        ) from None
