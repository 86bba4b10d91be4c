"""The HTP's settings. It does best with unsigned activations, and weights scaled per channel."""

from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.settings.options import REFINE, Count, Settings
from npu_workbench.targets.enpu.scheme import ACTIVATION_BITS

QUANTIZATION_OPTIONS = (REFINE, ACTIVATION_BITS)

COMPILE_SECONDS = Count(
    key="compile_seconds",
    label="Compiler time limit, s",
    help="Qualcomm's compiler is stopped after this long, since on some models it never ends. "
    "Raise it for a very large model.",
    default=120,
    most=86_400,
    affects_placement=True,
)


def htp_scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        activation_bits=ACTIVATION_BITS.of(settings),
        takes_zero_points=always,
        falls_back_in_float=True,
    )
