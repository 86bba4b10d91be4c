"""The vendor's folder, and the proof that its model is the right one."""

from dataclasses import dataclass

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.compiler.results import Check, Status
from npu_workbench.data.samples import Samples
from npu_workbench.targets.target import Target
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


def hand_over(target: Target, handover: Handover) -> HandOff | NoHandOff | None:
    """None for a target without a vendor's compiler."""
    if (make := target.vendor.hand_off) is None:
        return None
    try:
        return make(handover)
    except InputError as error:
        return NoHandOff(str(error))


def check_handed_over(
    hand_off: HandOff | NoHandOff, handover: Handover, samples: Samples, tick: Tick
) -> Check:
    if isinstance(hand_off, NoHandOff):
        return Check(HAND_OFF, Status.FAILED, hand_off.reason)
    agreement = check_hand_off(hand_off, handover, samples, tick)
    if not agreement.passes:
        return Check(HAND_OFF, Status.FAILED, agreement.text)
    status = Status.WARNING if hand_off.warnings else Status.PASSED
    return Check(HAND_OFF, status, " ".join([agreement.text, *hand_off.warnings]))


def affordable(samples: Samples, macs: int) -> Samples:
    """As many as a check of a model of this size may run."""
    return samples.spread(min(max(_MOST_MACS // max(macs, 1), 2), _MOST_SAMPLES))
