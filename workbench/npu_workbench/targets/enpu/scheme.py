"""How the eNPU quantizes, after the enpu_v6 profile of Qualcomm's AIMET."""

from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme
from npu_workbench.settings.options import REFINE, Choice, Settings

ACTIVATION_BITS = Choice(
    key="activation_bits",
    label="Activation bits",
    help="The width of every activation. Weights keep 8 bits.",
    default=8,
    choices={8: "8 bits", 16: "16 bits"},
)

QUANTIZATION_OPTIONS = (REFINE, ACTIVATION_BITS)


def enpu_scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=False,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        activation_bits=ACTIVATION_BITS.of(settings),
        falls_back_in_float=True,
    )
