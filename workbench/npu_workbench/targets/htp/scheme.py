"""What the HTP takes best: unsigned activations with zero points, weights scaled per channel."""

from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.targets.enpu.scheme import ACTIVATION_BITS
from npu_workbench.targets.options import REFINE, Settings

QUANTIZATION_OPTIONS = (REFINE, ACTIVATION_BITS)


def htp_scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        activation_bits=ACTIVATION_BITS.of(settings),
        takes_zero_points=always,
        falls_back_in_float=True,
    )
