"""The vendor folder of a pipeline, and the proof that its model is the right one."""

from dataclasses import dataclass

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Check, Status
from npu_workbench.compiler.stages.code import macs_of, trial_samples
from npu_workbench.data.samples import Samples
from npu_workbench.targets.vendor.check import check_hand_off
from npu_workbench.targets.vendor.handoff import HandOff, Handover

HAND_OFF = "The hand-off model runs and matches"

_MOST_SAMPLES = 32
_MOST_MACS = 2_000_000_000
"""Over all samples, so that a large model is tried on few."""


@dataclass(frozen=True)
class NoHandOff:
    """The target cannot express this model for its vendor. The rest of a bundle is unaffected."""

    reason: str


def hand_over(pipeline: Pipeline) -> HandOff | NoHandOff | None:
    """None for a target without a vendor's compiler."""
    if (make := pipeline.project.chip.vendor.hand_off) is None:
        return None
    handover = _handover(pipeline)
    try:
        return make(handover)
    except InputError as error:
        return NoHandOff(str(error))


def check_handed_over(pipeline: Pipeline, hand_off: HandOff | NoHandOff, tick: Tick) -> Check:
    if isinstance(hand_off, NoHandOff):
        return Check(HAND_OFF, Status.FAILED, hand_off.reason)
    agreement = check_hand_off(hand_off, _handover(pipeline), check_samples(pipeline), tick)
    if not agreement.passes:
        return Check(HAND_OFF, Status.FAILED, agreement.text)
    status = Status.WARNING if hand_off.warnings else Status.PASSED
    return Check(HAND_OFF, status, " ".join([agreement.text, *hand_off.warnings]))


def check_samples(pipeline: Pipeline) -> Samples:
    count = min(max(_MOST_MACS // max(macs_of(pipeline), 1), 2), _MOST_SAMPLES)
    return trial_samples(pipeline).spread(count)


def _handover(pipeline: Pipeline) -> Handover:
    project, candidate = pipeline.project, pipeline.candidate
    return Handover(
        network=pipeline.network,
        program=pipeline.program,
        layers=candidate.layers,
        precision=candidate.precision,
        settings=project.settings,
        calibration=pipeline.data.taught if project.calibration else None,
        model_name=project.model.stem,
        is_tuned=pipeline.scheme.calibration.refines and not pipeline.is_prequantized,
    )
