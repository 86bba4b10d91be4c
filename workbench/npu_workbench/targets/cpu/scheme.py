"""The usual scheme of Cortex-M kernels: int8 with zero points, and weights scaled per channel."""

from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.targets.options import REFINE, Settings

QUANTIZATION_OPTIONS = (REFINE,)


def cpu_scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        always_signed=True,
        takes_zero_points=always,
    )
