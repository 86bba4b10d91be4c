"""How TIDL quantizes, after docs/quantization.md of edgeai-tidl-tools and TI's importer."""

from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.quantize.scheme import REFINING, WIDE_BITS, Calibration, Scheme, never
from npu_workbench.settings.advice import Conflict, refuse, reset
from npu_workbench.settings.options import Flag, Settings
from npu_workbench.targets.tidl import options
from npu_workbench.targets.tidl.options import REFINE

_ACTIVATION_TAIL = 0.0001
_SATURATION_WIDENING = 0.025
_WIDTH_CHANGERS = frozenset(
    {Kind.CONV, Kind.SCALE, Kind.SUM, Kind.PRODUCT, Kind.AVERAGE, Kind.CLAMP}
)
_ZERO_POINT_KINDS = frozenset(
    {Kind.CONV, Kind.DENSE, Kind.SUM, Kind.PRODUCT, Kind.CONCAT, Kind.TABLE}
)
_SILU, _GELU = ["Mul", "Sigmoid"], ["Add", "Div", "Erf", "Mul", "Mul"]
_STEPS_OF_LEVEL = {
    options.MIN_MAX: (),
    options.CLIPPING: (
        options.ACTIVATION_CLIPPING,
        options.WEIGHT_CLIPPING,
        options.BIAS_CALIBRATION,
    ),
    options.EXTREMES: (options.BIAS_CALIBRATION,),
}
_AFTER_REFINE = {
    REFINE.key: False,
    options.PREQUANTIZED.key: False,
    options.ACCURACY_LEVEL.key: options.EXTREMES,
    options.FRAMES.key: 100,
    options.ITERATIONS.key: 1,
}
"""The calibration that changes least of what Refine has chosen."""


def tidl_scheme(settings: Settings, has_asymmetric: bool = True) -> Scheme:
    refuse(width_conflicts(settings))
    scale_type = (options.SCALE_TYPE if has_asymmetric else options.SYMMETRIC_SCALE_TYPE).of(
        settings
    )
    settings = {**settings, options.SCALE_TYPE.key: scale_type}
    is_asymmetric, bits = _is_asymmetric(settings), options.TENSOR_BITS.of(settings)
    refines, is_prequantized = REFINE.of(settings), options.PREQUANTIZED.of(settings)
    takes_lists = bits < WIDE_BITS and (refines or not is_prequantized)
    calibration = REFINING if refines else _calibration(settings)
    if refines and (bits == WIDE_BITS or any(each.of(settings) for each in options.LISTS)):
        calibration = replace(
            _calibration({**settings, **_AFTER_REFINE}), refines=True, follows_refine=True
        )
    return Scheme(
        multiplier_bits=8 if is_asymmetric else 1,
        per_channel=is_asymmetric,
        calibration=calibration,
        per_channel_depthwise=_takes_step(options.CHANNEL_WISE, settings),
        weight_bits=bits,
        activation_bits=bits,
        power_of_two_scales=scale_type == options.POWERS_OF_TWO,
        full_weight_range=not is_asymmetric,
        weight_limit=_weight_limit if _takes_step(options.WEIGHT_CLIPPING, settings) else None,
        takes_zero_points=_takes_zero_points if is_asymmetric else never,
        changes_width=_changes_width,
        fuses=_fuses,
        falls_back_in_float=True,
        # At 8 bits Refine's result reaches TIDL pre-quantized, so its inputs must be symmetric.
        symmetric_inputs=refines and not calibration.follows_refine,
        expects_quantized=options.PREQUANTIZED.key if is_prequantized and not refines else "",
        wide_weights=options.WIDE_WEIGHTS.of(settings) if takes_lists else (),
        wide_outputs=options.WIDE_OUTPUTS.of(settings) if takes_lists else (),
    )


def idle_quantization_settings(settings: Settings) -> dict[str, str]:
    if REFINE.of(settings):
        way = (
            "Turn it off to use this." if REFINE.key in settings else "A change here selects TI's."
        )
        keys = (option.key for option in options.CALIBRATING)
        idle = dict.fromkeys(keys, f"Refine takes the place of TI's calibration. {way}")
        return idle | _idle_lists(settings)
    if options.PREQUANTIZED.of(settings):
        unused = (options.SCALE_TYPE, *options.CALIBRATING, *options.LISTS)
        return {option.key: "A pre-quantized model keeps its own scales." for option in unused}
    idle = {
        flag.key: reason
        for flag in options.LEVEL_9_FLAGS
        if (reason := _why_flag_is_idle(flag, settings))
    }
    if not _takes_step(options.BIAS_CALIBRATION, settings):
        idle[options.ITERATIONS.key] = "Bias calibration is off."
    idle |= _idle_lists(settings)
    if _merges_levels(settings):
        idle[options.ACCURACY_LEVEL.key] = (
            "With scale type 4, levels 0, 1 and 9 are the same. Only level 2 differs."
        )
    return idle


def width_conflicts(settings: Settings) -> list[Conflict]:
    is_wide = options.TENSOR_BITS.of(settings) == WIDE_BITS
    if not (is_wide and options.PREQUANTIZED.of(settings)) or REFINE.of(settings):
        return []
    reason = (
        f"{options.PREQUANTIZED.key} cannot be combined with {options.TENSOR_BITS.key}="
        f"{WIDE_BITS}: TIDL takes pre-quantized models at 8 bits only."
    )
    ways_out = (
        reset("Keep every layer at 8 bits", options.TENSOR_BITS),
        reset("Turn pre-quantized off", options.PREQUANTIZED),
    )
    return [Conflict(reason, ways_out)]


def recalibrating_settings(settings: Settings, scheme: Scheme, samples: int) -> Settings:
    """For TI's tools to calibrate a refined float model as the emulator has."""
    scale_type = options.POWERS_OF_TWO if scheme.power_of_two_scales else options.FREE_SCALES
    return {
        **settings,
        **_AFTER_REFINE,
        options.SCALE_TYPE.key: options.ASYMMETRIC if scheme.per_channel else scale_type,
        options.FRAMES.key: min(samples, options.FRAMES.of(_AFTER_REFINE)),
    }


def _idle_lists(settings: Settings) -> dict[str, str]:
    is_wide = options.TENSOR_BITS.of(settings) == WIDE_BITS
    return {option.key: "Every layer has 16 bits already." for option in options.LISTS if is_wide}


def _calibration(settings: Settings) -> Calibration:
    calibrates_bias = _takes_step(options.BIAS_CALIBRATION, settings)
    return Calibration(
        frames=options.FRAMES.of(settings),
        averages_ranges=options.ACCURACY_LEVEL.of(settings) != options.EXTREMES,
        tail=_ACTIVATION_TAIL if _takes_step(options.ACTIVATION_CLIPPING, settings) else 0.0,
        widening=_SATURATION_WIDENING if _is_asymmetric(settings) else 0.0,
        bias_iterations=options.ITERATIONS.of(settings) if calibrates_bias else 0,
        range_advice="accuracy_level 2 uses the extremes instead.",
    )


def _is_asymmetric(settings: Settings) -> bool:
    return options.SCALE_TYPE.of(settings) == options.ASYMMETRIC


def _merges_levels(settings: Settings) -> bool:
    """With scale type 4, TI's importer looks only at the bias flag, unless the level is 2."""
    return _is_asymmetric(settings) and options.ACCURACY_LEVEL.of(settings) != options.EXTREMES


def _why_flag_is_idle(flag: Flag, settings: Settings) -> str | None:
    if _merges_levels(settings):
        return None if flag is options.BIAS_CALIBRATION else "Scale type 4 does without this step."
    if options.ACCURACY_LEVEL.of(settings) != options.BY_FLAGS:
        return "The accuracy level decides this. Only level 9 leaves it to the flag."
    return None


def _takes_step(flag: Flag, settings: Settings) -> bool:
    if REFINE.of(settings):
        return False
    if not _why_flag_is_idle(flag, settings):
        return flag.of(settings)
    level = options.ACCURACY_LEVEL.of(settings)
    return not _merges_levels(settings) and flag in _STEPS_OF_LEVEL[level]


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


def _fuses(formula: Layer) -> bool:
    operators = sorted(node.op for node in formula.nodes)
    if formula.kind is Kind.NORM:
        return {"Sub", "Pow", "Sqrt", "Div"}.issubset(operators)
    return operators in (_SILU, _GELU)
