"""TIDL's compile options, with TI's keys and defaults."""

from npu_workbench.targets.options import Choice, Count, Flag, LayerNames

FREE_SCALES, ASYMMETRIC = 0, 4

ACCURACY_LEVEL = Choice(
    key="accuracy_level",
    label="Accuracy level",
    help="How ranges and biases are calibrated. Level 1 clips outliers in activations and weights, "
    "and corrects each channel's mean. Level 2 corrects the means and clips nothing.",
    default=1,
    choices={
        0: "min/max only",
        1: "clipping and bias calibration",
        2: "extremes and bias calibration",
    },
)
SCALE_TYPE = Choice(
    key="advanced_options:quantization_scale_type",
    label="Scale type",
    help="Type 0 has one weight scale per tensor and requantizes by shifting. Type 4 has one per "
    "channel, zero points and an 8-bit multiplier, and is usually more accurate.",
    default=FREE_SCALES,
    choices={FREE_SCALES: "symmetric, per tensor", ASYMMETRIC: "asymmetric, per channel"},
    recommended=ASYMMETRIC,
)
FRAMES = Count(
    key="advanced_options:calibration_frames",
    label="Calibration frames",
    help="How many samples are used, from the start of the calibration data.",
    default=20,
    most=100_000,
)
ITERATIONS = Count(
    key="advanced_options:calibration_iterations",
    label="Bias iterations",
    help="How often bias calibration runs the quantized network over the frames.",
    default=50,
    most=10_000,
)
BIAS_CALIBRATION = Flag(
    key="advanced_options:bias_calibration",
    label="Bias calibration",
    help="Moves each channel's mean towards the float model's.",
    default=True,
)
WIDE_WEIGHTS = LayerNames(
    key="advanced_options:params_16bit_names_list",
    label="16-bit weights",
    help="These layers keep 16-bit weights.",
    needs_weights=True,
)
WIDE_OUTPUTS = LayerNames(
    key="advanced_options:output_feature_16bit_names_list",
    label="16-bit output",
    help="These layers keep 16-bit weights and outputs. The width spreads through neighbours that "
    "cannot change it, such as Concat, MaxPool and dense layers.",
)

QUANTIZATION_OPTIONS = (
    ACCURACY_LEVEL,
    SCALE_TYPE,
    FRAMES,
    BIAS_CALIBRATION,
    ITERATIONS,
    WIDE_WEIGHTS,
    WIDE_OUTPUTS,
)
