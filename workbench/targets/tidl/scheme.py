"""How TIDL quantizes, after docs/quantization.md of edgeai-tidl-tools and TI's importer."""

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.quantize.scheme import Calibration, Scheme, never
from npu_workbench.targets.options import Settings
from npu_workbench.targets.tidl import options

_ACTIVATION_TAIL = 0.0001
_WIDTH_CHANGERS = frozenset(
    {Kind.CONV, Kind.SCALE, Kind.SUM, Kind.PRODUCT, Kind.AVERAGE, Kind.CLAMP}
)
_ZERO_POINT_KINDS = frozenset(
    {Kind.CONV, Kind.DENSE, Kind.SUM, Kind.PRODUCT, Kind.CONCAT, Kind.TABLE}
)


def tidl_scheme(settings: Settings) -> Scheme:
    level = options.ACCURACY_LEVEL.of(settings)
    is_asymmetric = options.SCALE_TYPE.of(settings) == options.ASYMMETRIC
    clips = level == 1 and not is_asymmetric
    return Scheme(
        multiplier_bits=8 if is_asymmetric else 1,
        per_channel=is_asymmetric,
        calibration=Calibration(
            frames=options.FRAMES.of(settings),
            averages_ranges=level != 2,
            tail=_ACTIVATION_TAIL if clips else 0.0,
            bias_iterations=options.ITERATIONS.of(settings) if _calibrates_bias(settings) else 0,
            range_advice="accuracy_level 2 uses the extremes instead.",
        ),
        full_weight_range=not is_asymmetric,
        weight_limit=_weight_limit if clips else None,
        takes_zero_points=_takes_zero_points if is_asymmetric else never,
        changes_width=_changes_width,
        falls_back_in_float=True,
        wide_weights=options.WIDE_WEIGHTS.of(settings),
        wide_outputs=options.WIDE_OUTPUTS.of(settings),
    )


def idle_quantization_settings(settings: Settings) -> dict[str, str]:
    idle = {}
    if not _bias_flag_decides(settings):
        idle[options.BIAS_CALIBRATION.key] = "The accuracy level decides this."
    if not _calibrates_bias(settings):
        idle[options.ITERATIONS.key] = "Bias calibration is off."
    return idle


def _bias_flag_decides(settings: Settings) -> bool:
    """With scale type 4, TI's importer treats levels 0 and 1 alike and looks only at the flag."""
    is_asymmetric = options.SCALE_TYPE.of(settings) == options.ASYMMETRIC
    return is_asymmetric and options.ACCURACY_LEVEL.of(settings) != 2


def _calibrates_bias(settings: Settings) -> bool:
    if _bias_flag_decides(settings):
        return options.BIAS_CALIBRATION.of(settings)
    return options.ACCURACY_LEVEL.of(settings) != 0


def _weight_limit(weights: Array, bits: int) -> float:
    """Clip only weights that are both large and far beyond the median."""
    magnitudes = np.abs(weights)
    largest, ceiling = float(magnitudes.max()), 16 * float(np.median(magnitudes))
    # Up to a ceiling of 1 the formula would clip every weight to zero.
    if largest > 2 ** (bits - 1) / 8 - 1 and largest > ceiling > 1:
        return float(2 ** np.ceil(np.log2(ceiling)) - 1)
    return largest


def _takes_zero_points(layer: Layer) -> bool:
    return layer.kind in _ZERO_POINT_KINDS or layer.head.op in ("Softmax", "LayerNormalization")


def _changes_width(layer: Layer) -> bool:
    return layer.kind in _WIDTH_CHANGERS or layer.head.op == "Softmax"
