"""The NPU's arithmetic, after section 4.2 of TI's compiler guide and TI's training wrapper."""

from npu_workbench.quantize.scheme import Scheme
from npu_workbench.targets.options import Settings


def tinpu_scheme(_: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=1,
        per_channel=True,
        power_of_two_scales=True,
        # TI's compiler optimises a shift of 0 away, and then fails to match the layer.
        least_shift=1,
        greatest_shift=31,
        offset_bits=24,
        rounds_in_offset=True,
        normalisation_bits=12,
    )
