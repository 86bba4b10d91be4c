"""How a project's pictures go into its model, and which boxes or masks belong to them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted, some_of
from npu_workbench.compiler.cache import cache_key, cached
from npu_workbench.compiler.stages.guesses import range_by_labels
from npu_workbench.compiler.stages.meaning import Vision
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.compiler.stages.trials import CHOICES, MOST_TRIED, Scored, Trial, class_order
from npu_workbench.data import pixels
from npu_workbench.data.annotations import DETECTION, PICTURE_TASKS, Photo
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.pixels import Habit, PixelRange
from npu_workbench.data.preprocessing import NO_LABELS, Preprocessing
from npu_workbench.data.readers.boxes import BoxLabels, find_boxes
from npu_workbench.data.readers.files import kinds_in, profile_of, read_samples, unranged_pictures
from npu_workbench.data.readers.masks import MaskLabels, find_masks
from npu_workbench.data.samples import Samples
from npu_workbench.project.data_options import states_range
from npu_workbench.project.project import Project

Labels = BoxLabels | MaskLabels
_LEAST_SCORE = 2.0
"""Per cent. Under it, the labels bear out no preprocessing at all."""


class LabelFit(Struct, frozen=True):
    """What the float model makes of some labelled photos."""

    data: str
    photos: int
    chosen: Scored
    better: Scored | None
    """With a setting changed that the user has made."""
    classes: tuple[str, ...]


class Pictures:
    def __init__(self, project: Project, prepared: Prepared, steps: Preprocessing) -> None:
        self._project, self._prepared, self._network = project, prepared, prepared.network
        self._metadata = prepared.model.metadata
        self._paths = list(filter(None, (project.evaluation, project.calibration)))
        self._noted = self._with_metadata(steps)
        self.vision = Vision(project, prepared, self._noted)
        self._labels = cache(self._find_labels)

    @cached_property
    def steps(self) -> Preprocessing:
        """The project's, with all that the model and the data tell."""
        steps = self._ranged
        if self.vision.meaning.task not in PICTURE_TASKS:
            return steps
        if self._fit:
            steps = self._fit.chosen.habit.applied_to(steps)
        else:
            steps = replace(steps, **self._by_habit)
        return replace(steps, classes=self._fit.classes if self._fit else self.vision.classes)

    @property
    def has_found_range(self) -> bool:
        return bool(self._unranged)

    def finished(self, samples: Samples, path: Path) -> Samples:
        """With what the outputs mean, any boxes or masks, and a word on all that was inferred."""
        notices = list(self._notices()) if samples.photos else []
        if self.steps.task in PICTURE_TASKS:
            samples = replace(samples, decoder=self.vision.decoder, classes=self.steps.classes)
            if samples.photos and (labels := self._labels(path)):
                photos = _attached(labels, samples.photos, self.steps.classes)
                samples = replace(samples, photos=photos)
                notices += _about(labels, photos, self.steps.classes, path)
        return replace(samples, notices=(*notices, *samples.notices))

    def _with_metadata(self, steps: Preprocessing) -> Preprocessing:
        settings = self._project.settings
        order = pixels.order_in_metadata(self._metadata)
        if order and not states_range(settings) and "channel_order" not in settings:
            steps = replace(steps, channel_order=order)
        resize = pixels.resize_in_metadata(self._metadata)
        return replace(steps, resize=resize) if resize and "resize" not in settings else steps

    @cached_property
    def _given(self) -> Preprocessing:
        meaning = self.vision.meaning
        return replace(self._noted, task=meaning.task, decoder=meaning.decoder)

    @property
    def _ranged(self) -> Preprocessing:
        return self._found_range[0].applied_to(self._given) if self._found_range else self._given

    @cached_property
    def _unranged(self) -> dict[Path, tuple[str, int]]:
        """The pictures whose range is left to be found, with their input and its channels."""
        found = {}
        for path in () if states_range(self._project.settings) else self._paths:
            with suppress(InputError):  # Whoever needs this data will say what is wrong with it.
                if pictures := unranged_pictures(path, self._network.inputs, self._given):
                    found[path] = pictures
        return found

    @cached_property
    def _found_range(self) -> tuple[PixelRange, str] | None:
        """With what tells it. None if there is none to find, or boxes or masks are to tell it."""
        if not self._unranged:
            return None
        if noted := pixels.range_in_metadata(self._metadata):
            return noted, "as the model's metadata says"
        ports, steps = self._network.inputs, self._given
        port, channels = next(iter(self._unranged.values()))
        for path in filter(self._holds_arrays, self._paths):
            span = profile_of(read_samples(path, ports, steps, is_labelled=False)).ranges[port]
            if usual := pixels.range_spanning(span, steps, channels):
                return usual, f"which is what {path.name} spans"
        if self._labelled_path:
            return None
        for path in self._unranged:
            if usual := self._range_by_classes(path, channels):
                return usual, f"in which the float model gets the most of {path.name} right"
        raise self._range_question

    @property
    def _range_question(self) -> InputError:
        _, channels = next(iter(self._unranged.values()))
        return pixels.range_question(self._given, channels, self._habit)

    @property
    def _habit(self) -> Habit | None:
        return self.vision.decoder.head.habit if self.vision.decoder else None

    @cached_property
    def _by_habit(self) -> dict[str, Any]:
        """What the head's habit changes of the steps that nothing else tells."""
        if not (self._habit and self._plain):
            return {}
        start, choices = self._start()
        usual = {key: getattr(start, key) for key in choices if key != "pixels"}
        return {key: value for key, value in usual.items() if value != getattr(self._ranged, key)}

    def _holds_arrays(self, path: Path) -> bool:
        with suppress(InputError):
            kinds = kinds_in(path, self._network.inputs, self._given).values()
            return {*kinds} <= {DataKind.ARRAYS, DataKind.RAW}
        return False

    def _range_by_classes(self, path: Path, channels: int) -> PixelRange | None:
        def read(usual: PixelRange) -> Samples:
            return read_samples(path, self._network.inputs, usual.applied_to(self._given))

        key = cache_key("pixel range", self._prepared.key, read(pixels.LEVELS).digest)
        ranges = pixels.usual_ranges(self._given, channels)
        return cached(key, PixelRange, lambda: range_by_labels(self._network, ranges, read))

    @cached_property
    def _plain(self) -> dict[Path, Samples]:
        """The project's pictures, before anything is found out about them."""
        found = {}
        for path in self._paths:
            with suppress(InputError):
                found[path] = self._read_plain(path)
        return {path: samples for path, samples in found.items() if samples.photos}

    def _read_plain(self, path: Path) -> Samples:
        return read_samples(path, self._network.inputs, self._given, is_labelled=False)

    @property
    def _labelled_path(self) -> Path | None:
        if self._given.task not in PICTURE_TASKS:
            return None
        return next(filter(self._labels, self._plain), None)

    def _find_labels(self, path: Path) -> Labels | None:
        """One setting serves both sets of data, so the calibration photos may go without."""
        name, evaluation = self._given.labels, self._project.evaluation
        if name == NO_LABELS:
            return None
        samples = self._plain.get(path) or self._read_plain(path)
        if evaluation is None or path != self._project.calibration or path == evaluation:
            if (labels := self._read_labels(path, samples.photos)) is None and name:
                raise InputError(f"labels is '{name}', which is about no photo of {path.name}.")
            return labels
        with suppress(InputError):
            labels = self._read_labels(path, samples.photos)
            if labels and evaluation in self._plain and (others := self._labels(evaluation)):
                # Photos called 1.png in both would otherwise get the same labels.
                stems = {photo.path.stem for photo in self._plain[evaluation].photos}
                is_shared = any(photo.path.stem in stems for photo in samples.photos)
                return None if is_shared and labels.source == others.source else labels
            return labels
        return None

    def _read_labels(self, path: Path, photos: tuple[Photo, ...]) -> Labels | None:
        if self._given.task == DETECTION:
            return find_boxes(path, photos, self._given.labels)
        return find_masks(path, photos, self._given.labels, self.vision.meaning.class_count == 2)

    @cached_property
    def _fit(self) -> LabelFit | None:
        path = self._labelled_path
        if path is None or (labels := self._labels(path)) is None:
            return None
        samples = replace(self._plain[path], decoder=self.vision.decoder)
        samples = replace(samples, photos=_attached(labels, samples.photos, ()))
        samples = samples.take([at for at, p in enumerate(samples.photos) if p.label_digest])
        samples, start, choices = samples.spread(MOST_TRIED), *self._start()
        names = labels.names if isinstance(labels, BoxLabels) else ()
        known = (names, self.vision.classes, start, choices, [*map(self._is_stated, CHOICES)])
        key = cache_key("label fit", self._prepared.key, samples.digest, path.name, known)
        fit = cached(key, LabelFit, lambda: self._tried(path, samples, labels, start, choices))
        if fit.chosen.score < _LEAST_SCORE and "pixels" in choices:
            raise self._range_question
        return fit

    def _start(self) -> tuple[Habit, list[str]]:
        """What to try first, and which of its fields are open."""
        steps, settings = self._ranged, self._project.settings
        given = Habit(pixels.range_of(steps), steps.channel_order, steps.resize)
        order_is_noted = pixels.order_in_metadata(self._metadata)
        is_open = {
            "pixels": self._unranged and not self._found_range,
            "channel_order": "channel_order" not in settings and not order_is_noted,
            "resize": "resize" not in settings,
        }
        if pixels.is_by_ultralytics(self._metadata):
            return given, []
        choices = [choice for choice in CHOICES if is_open[choice]]
        usual = {choice: getattr(self._habit or given, choice) for choice in choices}
        return replace(given, **usual), choices

    def _tried(
        self, path: Path, samples: Samples, labels: Labels, start: Habit, choices: list[str]
    ) -> LabelFit:
        assert self.vision.canvas
        trial = Trial(self._network, self.vision.canvas, samples, self._given)
        habit = better = trial.best(start, choices, has_reason=self._habit is not None)
        if stated := [choice for choice in CHOICES if self._is_stated(choice)]:
            better = trial.best(habit, stated, has_reason=True)
        classes, count = self.vision.classes, self.vision.meaning.class_count
        if isinstance(labels, MaskLabels):
            classes = classes or labels.names(count)
        elif labels.names and not classes:
            classes = class_order(labels, trial.votes(habit), count)
        photos = _attached(labels, samples.photos, classes)
        offer = None if better == habit else trial.scored(better, photos)
        return LabelFit(path.name, len(samples), trial.scored(habit, photos), offer, classes)

    def _is_stated(self, choice: str) -> bool:
        settings, takes_floats = self._project.settings, self._network.inputs[0].is_float
        return states_range(settings) and takes_floats if choice == "pixels" else choice in settings

    def _notices(self) -> Iterator[str]:
        if self._found_range:
            usual, reason = self._found_range
            is_noted = self._noted.resize == "letterbox" and "resize" not in self._project.settings
            yield f"Pixels go in as {usual.title}{', letterboxed' * is_noted}, {reason}."
        if self._by_habit and not self._fit:
            usual_steps = " and ".join(map("=".join, self._by_habit.items()))
            yield f"Pictures go in with {usual_steps}, as is usual for such a head."
        if fit := self._fit:
            metric = "an mAP" if self.vision.decoder else "a mean IoU"
            tried = f"on {counted(fit.photos, 'photo')} of {fit.data}"
            if self._start()[1]:
                yield (
                    f"Pictures go in as {fit.chosen.habit.title}, which gives the float model "
                    f"{metric} of {fit.chosen.score:.1f} % {tried}."
                )
            if fit.better:
                changes = " ".join(map("=".join, fit.better.habit.settings.items()))
                yield (
                    f"With {changes}, the float model has {metric} of {fit.better.score:.1f} % "
                    f"{tried}, and not {fit.chosen.score:.1f} %."
                )


def _attached(labels: Labels, photos: Sequence[Photo], classes: Sequence[str]) -> tuple[Photo, ...]:
    """Without classes, boxes keep the labels' own numbers."""
    if isinstance(labels, MaskLabels):
        return tuple(map(labels.attached, photos))
    numbers = labels.numbers_in(classes) if classes else []
    if numbers and max(numbers) < 0:
        raise InputError(
            f"{labels.source.name} has {some_of(labels.names)}, and the model {some_of(classes)}. "
            "Set classes to the labels' names in the model's order."
        )
    return tuple(labels.attached(photo, numbers) for photo in photos)


def _about(
    labels: Labels, photos: Sequence[Photo], classes: Sequence[str], path: Path
) -> Iterator[str]:
    missing = sum(not photo.label_digest for photo in photos)
    lack = f" They leave out {counted(missing, 'photo')}." if missing else ""
    yield f"The labels of {path.name} come from {labels.source.name}.{lack}"
    if isinstance(labels, BoxLabels) and labels.names and classes:
        used = np.unique(np.concatenate([each.boxes.classes for each in labels.objects.values()]))
        numbers = labels.numbers_in(classes)
        if strays := [labels.names[at] for at in used if numbers[at] < 0]:
            yield f"The model has no class {some_of(strays)}, so such boxes are left out."
