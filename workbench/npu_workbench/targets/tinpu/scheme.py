"""The NPU's arithmetic, after section 4.2 of TI's compiler guide and TI's training wrapper."""

from npu_workbench.model.layers import WEIGHTED, Kind
from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.settings.options import REFINE, Choice, Flag, Settings

WEIGHT_BITS = Choice(
    key="weight_bits",
    label="Weight bits",
    help="Narrower weights take less flash. Below 8 bits, use Refine or training.",
    default=8,
    choices={8: "±127", 4: "±7", 2: "−1, 0 and 1"},
)
SKIP_NORMALIZE = Flag(
    key="skip_normalize",
    label="Integer input",
    help="TI's library takes integers, and the caller applies the input normalisation. "
    "The results are the same.",
    default=False,
    affects_output=True,
)
OUTPUT_INT = Flag(
    key="output_int",
    label="Integer output",
    help="TI's library returns integers, and the caller applies the output scale. "
    "The results are the same.",
    default=False,
    affects_output=True,
)

QUANTIZATION_OPTIONS = (REFINE, WEIGHT_BITS, SKIP_NORMALIZE, OUTPUT_INT)


def tinpu_scheme(settings: Settings) -> Scheme:
    bits = WEIGHT_BITS.of(settings)
    # With 8-bit weights the offset is wider, and there is no multiplier.
    only_shifts = bits == 8
    return Scheme(
        multiplier_bits=1 if only_shifts else 8,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        weight_bits=bits,
        power_of_two_scales=only_shifts,
        # TI's compiler optimises a shift of 0 away, and then fails to match the layer.
        least_shift=1,
        greatest_shift=31,
        offset_bits=24 if only_shifts else 16,
        rounds_in_offset=True,
        normalisation_bits=12,
        residual_bits=10,
        fuses=always,
        widens_itself=True,
        narrow_kinds=WEIGHTED | {Kind.AVERAGE, Kind.MAX_POOL},
    )
