"""A project's data as samples for its network, with every guess about it checked."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.cache import cache_key, cached
from npu_workbench.compiler.stages.guesses import LabelTrial, try_labels
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.compiler.stages.pictures import Pictures
from npu_workbench.compiler.stages.wiring import find_wiring
from npu_workbench.data.preprocessing import Preprocessing, Profile
from npu_workbench.data.readers.files import profile_of, read_samples
from npu_workbench.data.samples import Samples, spread
from npu_workbench.data.state import LikelyWiring, with_state
from npu_workbench.engines.loop import ClosedLoop, state_wires
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program.program import StateWire
from npu_workbench.project.project import Project
from npu_workbench.quantize.scheme import MOST_REFINE_SAMPLES
from npu_workbench.settings.options import Value
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.task import Task

_FINDABLE = ("channel_order", "resize", "task", "decoder", "classes", "feedback", "constants")
_HELD_OUT_PARTS, _TRIAL_PARTS, _FEWEST_TO_SPLIT = 5, 3, 12
_FEWEST_TAUGHT = 10
"""No sample is held out that would leave the quantizer with fewer."""


class Datasets:
    def __init__(self, project: Project, prepared: Prepared) -> None:
        self._project, self._prepared, self._network = project, prepared, prepared.network

    @cached_property
    def calibration(self) -> Samples:
        """All of it. Labels that the float model does not bear out are left off."""
        samples, trial = self.as_given, self.calibration_trial
        name = self._calibration_path.name
        if trial and trial.is_misnumbered and trial.is_complete:
            raise trial.question(name)
        return _unless_unfit(samples, trial, name)

    @cached_property
    def as_given(self) -> Samples:
        """The calibration data, with its labels unchecked."""
        return self._read(self._calibration_path, self._steps)

    @cached_property
    def calibration_trial(self) -> LabelTrial | None:
        return self._trial(self.as_given)

    @cached_property
    def evaluation(self) -> Samples:
        """The evaluation data or, for want of it, all of the calibration data."""
        path = self._project.evaluation
        return self.calibration if path is None else self.read(path)

    @cached_property
    def held_out(self) -> list[int]:
        """Without evaluation data, the calibration samples that are kept back to be scored."""
        count = len(self.calibration)
        kept_back = min(count // _HELD_OUT_PARTS, count - _FEWEST_TAUGHT)
        if self._project.evaluation or self.calibration.is_random or kept_back < 1:
            return []
        return spread(count, kept_back)

    @cached_property
    def taught(self) -> Samples:
        """What the quantizer and the vendor's tools may see."""
        if not self.held_out:
            return self.calibration
        return self.calibration.take(sorted({*range(len(self.calibration))} - {*self.held_out}))

    @cached_property
    def trial_split(self) -> tuple[Samples, Samples]:
        """What a trial of settings learns from, and what it is scored on.

        Refine fits its own samples better than others, so a score on those would flatter it.
        """
        taught, count = self.taught, len(self.taught)
        if self.state or count < _FEWEST_TO_SPLIT:
            return taught, taught
        scored = spread(count, min(count // _TRIAL_PARTS, MOST_REFINE_SAMPLES))
        return taught.take(sorted({*range(count)} - {*scored})), taught.take(scored)

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.calibration) if self._project.calibration else Profile()

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """How to read any further data."""
        return replace(self._steps, like=self.profile)

    @property
    def findings(self) -> dict[str, Value]:
        """The settings that were found, and that the project does not hold."""
        given, found = self._project.preprocessing, self._steps
        settings: dict[str, Value] = {}
        if self._pictures.has_found_range:
            settings = {"mean": found.mean, "scale": found.scale}
        for key in _FINDABLE:
            if getattr(found, key) != getattr(given, key):
                settings[key] = getattr(found, key)
        return settings

    @cached_property
    def task(self) -> Task[Any]:
        """What the outputs mean, with the truth about the evaluation data if there is any."""
        has_data = self._project.calibration or self._project.evaluation
        return task_of(self._network.outputs[0].shape, self.evaluation if has_data else None)

    @property
    def tail(self) -> bytes:
        """As ONNX, what a detector's outputs pass before they are decoded. Mostly it is empty."""
        vision = self._pictures.vision
        return vision.tail.model if vision.decoder else b""

    @cached_property
    def wiring(self) -> LikelyWiring:
        return find_wiring(self._project, self._network, self._prepared.model.choices)

    @cached_property
    def state(self) -> tuple[StateWire, ...]:
        outputs = [tensor.name for tensor in self._network.outputs]
        return state_wires(self._given, self._network.inputs, outputs)

    def read(self, path: Path) -> Samples:
        """Data beside the calibration data, which it must be like."""
        samples = self._read(path, self.preprocessing)
        if (trial := self._trial(samples)) and trial.is_misnumbered:
            raise trial.question(path.name)
        return _unless_unfit(samples, trial, path.name)

    @property
    def _calibration_path(self) -> Path:
        if self._project.calibration is None:
            raise InputError(
                "Quantizing needs calibration data: a file or folder of samples, or 'random'."
            )
        return self._project.calibration

    def _read(self, path: Path, steps: Preprocessing) -> Samples:
        """State is the float model's, so each sample can be run alone."""
        wires, ports = self.state, self._network.inputs
        samples = self._pictures.finished(read_samples(path, ports, steps), path)
        if not wires:
            return samples
        samples = replace(samples, notices=(*self.wiring.notices, *samples.notices))
        in_float = ClosedLoop(float_session(self._network), ports, wires).run(samples)
        fed_back = [self._network.tensors[wire.input] for wire in wires]
        samples = with_state(samples, fed_back, in_float, f"{self._prepared.key} {wires}")
        samples.feed(0, ports)  # A wire that does not fit is better reported now.
        return samples

    def _trial(self, samples: Samples) -> LabelTrial | None:
        if not samples.has_guessed_labels:
            return None
        key = cache_key("labels", self._prepared.key, samples.digest, samples.classes, samples.task)
        return cached(key, LabelTrial, lambda: try_labels(self._network, samples))

    @property
    def _steps(self) -> Preprocessing:
        return self._pictures.steps

    @cached_property
    def _pictures(self) -> Pictures:
        return Pictures(self._project, self._prepared, self._given)

    @cached_property
    def _given(self) -> Preprocessing:
        return self.wiring.added_to(self._project.preprocessing)


def _unless_unfit(samples: Samples, trial: LabelTrial | None, name: str) -> Samples:
    if trial is None or trial.fits:
        return samples
    notice = f"{trial.finding(name)} So they are not used. Set classes if they are its classes."
    return replace(samples, truth=None, classes=(), notices=(*samples.notices, notice))
