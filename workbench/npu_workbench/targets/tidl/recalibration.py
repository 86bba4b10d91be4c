"""Refine with 16-bit layers. TIDL takes those only in a float model, which it calibrates itself."""

from collections.abc import Callable
from dataclasses import replace

from npu_workbench.quantize.refine.recalibration import refined_network
from npu_workbench.targets.tidl.scheme import recalibrating_settings, tidl_scheme
from npu_workbench.targets.vendor.handoff import Baseline, Expectation, HandOff, Handover

# The model has the emulator's weights and clips, and lacks only its rounding.
_LIKE_THE_EMULATOR = Expectation(Baseline.EMULATOR, least_sqnr=5)
_NOTE = (
    "TIDL takes 16-bit layers only in a float model. This one has Refine's weights, and a Clip "
    "after each convolution for its range. Keep the calibration options as they are written."
)


def with_refined_weights(hand_off: Callable[[Handover], HandOff], handover: Handover) -> HandOff:
    """The hand-off of TI's own method, for the network as Refine left it."""
    scheme = handover.precision.scheme
    network = refined_network(handover.network, handover.program, scheme)
    settings = recalibrating_settings(handover.settings, scheme, len(handover.calibration or ()))
    refined = replace(
        handover,
        network=network,
        layers=scheme.layers_of(network),
        precision=replace(handover.precision, scheme=tidl_scheme(settings)),
        settings=settings,
        is_tuned=False,
    )
    result = hand_off(refined)
    return replace(result, expectation=_LIKE_THE_EMULATOR, warnings=(_NOTE, *result.warnings))
