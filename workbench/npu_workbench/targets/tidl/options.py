"""TIDL's compile options, with TI's keys and defaults."""

from dataclasses import replace
from typing import Any

from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS
from npu_workbench.settings import options as common
from npu_workbench.settings.advice import USE_REFINE, Change
from npu_workbench.settings.options import (
    Choice,
    Count,
    Flag,
    LayerNames,
    Option,
    Settings,
)
from npu_workbench.targets.tidl.compile_options import OF_CALIBRATION
from npu_workbench.targets.tidl.placement_options import DENIED_TYPES, OLD_DENIED_TYPES

MIN_MAX, CLIPPING, EXTREMES, BY_FLAGS = 0, 1, 2, 9
FREE_SCALES, POWERS_OF_TWO, TFLITE, ASYMMETRIC = 0, 1, 3, 4
_FLOAT_OUTPUT = {
    op: f"No effect: a {op} has no weights, and its output is float." for op in FLOAT_OUTPUT_OPS
}

TENSOR_BITS = Choice(
    key="tensor_bits",
    label="Tensor bits",
    help="The width of all weights and activations. With 8, single layers can still be widened.",
    default=8,
    choices={8: "8 bits", 16: "16 bits"},
    refused={32: "that is TI's float mode, which runs only on a PC"},
    binds_quantized=True,
)
PREQUANTIZED = Flag(
    key="advanced_options:prequantized_model",
    label="Pre-quantized model",
    help="Takes the scales from the model's QuantizeLinear and DequantizeLinear nodes, "
    "and skips calibration.",
    default=False,
    is_advanced=True,
    binds_quantized=True,
)
ACCURACY_LEVEL = Choice(
    key="accuracy_level",
    label="Accuracy level",
    help="How ranges and biases are calibrated. Level 1 clips outliers in activations and weights, "
    "and corrects each channel's mean. Level 2 corrects the means and clips nothing. "
    "Level 9 leaves each step to its own flag.",
    default=CLIPPING,
    is_a_choice=True,
    choices={
        MIN_MAX: "min/max only",
        CLIPPING: "clipping and bias calibration",
        EXTREMES: "extremes and bias calibration",
        BY_FLAGS: "as the flags say",
    },
)
SCALE_TYPE = Choice(
    key="advanced_options:quantization_scale_type",
    label="Scale type",
    help="Type 0 has one weight scale per tensor and requantizes by shifting. Type 1 also makes "
    "every scale a power of two. Type 4 has a weight scale per channel, zero points and an 8-bit "
    "multiplier, and is usually more accurate.",
    default=FREE_SCALES,
    preferred=lambda settings: ASYMMETRIC if REFINE.of(settings) else FREE_SCALES,
    is_a_choice=True,
    choices={
        FREE_SCALES: "symmetric, per tensor",
        POWERS_OF_TWO: "powers of two",
        TFLITE: "those of a quantized TFLite file, which always has this type",
        ASYMMETRIC: "asymmetric, per channel",
    },
)
SYMMETRIC_SCALE_TYPE = replace(
    SCALE_TYPE,
    preferred=None,
    choices={kind: meaning for kind, meaning in SCALE_TYPE.choices.items() if kind < TFLITE},
    refused=dict.fromkeys((TFLITE, ASYMMETRIC), "this device has no asymmetric quantization"),
)
FRAMES = Count(
    key="advanced_options:calibration_frames",
    label="Calibration frames",
    help="How many samples are used. They are spread over the calibration data.",
    default=20,
    is_a_choice=True,
    is_advanced=True,
    most=100_000,
)
ITERATIONS = Count(
    key="advanced_options:calibration_iterations",
    label="Bias iterations",
    help="How often bias calibration runs the quantized network over the frames.",
    default=50,
    is_a_choice=True,
    most=10_000,
    is_advanced=True,
)
ACTIVATION_CLIPPING = Flag(
    key="advanced_options:activation_clipping",
    label="Activation clipping",
    help="Leaves the outermost 0.01 % of each frame's values out of a tensor's range.",
    default=True,
    is_a_choice=True,
    is_advanced=True,
)
WEIGHT_CLIPPING = Flag(
    key="advanced_options:weight_clipping",
    label="Weight clipping",
    help="Clips large weights that lie beyond 16 times the layer's median.",
    default=True,
    is_a_choice=True,
    is_advanced=True,
)
CHANNEL_WISE = Flag(
    key="advanced_options:channel_wise_quantization",
    label="Channel-wise weights",
    help="Gives each channel of a depthwise convolution its own weight scale.",
    default=False,
    is_a_choice=True,
    is_advanced=True,
)
BIAS_CLIPPING = Flag(
    key="advanced_options:bias_clipping",
    label="Bias clipping",
    help="Lets TI's tools clip a large bias rather than coarsen the weights. It is not emulated.",
    default=False,
    is_a_choice=True,
    is_advanced=True,
)
BIAS_CALIBRATION = Flag(
    key="advanced_options:bias_calibration",
    label="Bias calibration",
    help="Moves each channel's mean towards the float model's.",
    default=True,
    is_a_choice=True,
    is_advanced=True,
)
WIDE_WEIGHTS = LayerNames(
    key="advanced_options:params_16bit_names_list",
    label="16-bit weights",
    help="These layers keep 16-bit weights.",
    needs_weights=True,
    idle_on=_FLOAT_OUTPUT,
)
WIDE_OUTPUTS = LayerNames(
    key="advanced_options:output_feature_16bit_names_list",
    label="16-bit output",
    help="These layers keep 16-bit weights and outputs. The width spreads through neighbours that "
    "cannot change it, such as Concat, MaxPool and dense layers.",
    idle_on=_FLOAT_OUTPUT,
)

LEVEL_9_FLAGS = (
    ACTIVATION_CLIPPING,
    WEIGHT_CLIPPING,
    CHANNEL_WISE,
    BIAS_CLIPPING,
    BIAS_CALIBRATION,
)
CALIBRATING = (ACCURACY_LEVEL, FRAMES, ITERATIONS, *LEVEL_9_FLAGS)
LISTS = (WIDE_WEIGHTS, WIDE_OUTPUTS)


def _denies_tflite_operators(settings: Settings) -> bool:
    """They go by number, or by a name such as CONV_2D."""
    words = DENIED_TYPES.of(settings) + OLD_DENIED_TYPES.of(settings)
    return any(word.isdigit() or "_" in word for word in words)


def _asks_for_ti_method(settings: Settings) -> bool:
    """By one of its settings, or by one that Refine's pre-quantized model cannot carry."""
    return (
        any(option.key in settings for option in CALIBRATING)
        or any(option.of(settings) for option in (*LISTS, PREQUANTIZED))
        or any(option.of(settings) for option in OF_CALIBRATION)
        or TENSOR_BITS.of(settings) != TENSOR_BITS.default
        or _denies_tflite_operators(settings)
    )


REFINE: Flag = replace(common.REFINE, preferred=lambda settings: not _asks_for_ti_method(settings))


def recommended_changes(asymmetric: bool) -> tuple[Change, ...]:
    """Type 4 fits averaged ranges so closely that it clips, unless level 2 or Refine sets them."""
    if not asymmetric:
        return (USE_REFINE,)
    return (
        Change("Use scale type 4 with Refine", {SCALE_TYPE.key: ASYMMETRIC, REFINE.key: True}),
        Change(
            "Use scale type 4 with accuracy level 2",
            {SCALE_TYPE.key: ASYMMETRIC, ACCURACY_LEVEL.key: EXTREMES, REFINE.key: False},
        ),
    )


def quantization_options(asymmetric: bool) -> tuple[Option[Any], ...]:
    """For a device with or without asymmetric quantization."""
    return (
        REFINE,
        TENSOR_BITS,
        SCALE_TYPE if asymmetric else SYMMETRIC_SCALE_TYPE,
        ACCURACY_LEVEL,
        FRAMES,
        *LEVEL_9_FLAGS,
        ITERATIONS,
        PREQUANTIZED,
        WIDE_WEIGHTS,
        WIDE_OUTPUTS,
    )
