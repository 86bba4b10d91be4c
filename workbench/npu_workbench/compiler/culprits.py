"""Which layers are to blame, in words."""

from collections import Counter

from npu_workbench.analysis.sensitivity.errors import (
    Cause,
    LayerError,
    LayerErrors,
    saturation_text,
)
from npu_workbench.base.wording import percent_text

_MOST_NAMED = 3
_STANDS_OUT = 0.2
"""The share of the error from which a layer is named."""
_LOPSIDED = 8


def culprits(errors: LayerErrors) -> list[LayerError]:
    """The layers that stand out or, if none does, the worst one."""
    ranked, blame = errors.ranked()[:_MOST_NAMED], errors.blame()
    return [layer for layer in ranked if blame[layer.name] >= _STANDS_OUT] or ranked[:1]


def short_name(layer: LayerError, errors: LayerErrors) -> str:
    """Without the scopes that most layers share, as in MobilenetV1/…/Relu6."""
    scopes = Counter(part for each in errors.layers for part in set(each.label.split("/")))
    parts = layer.label.partition(";")[0].split("/")  # TFLite lists every node that it fused
    own = [part for part in parts if 2 * scopes[part] <= len(errors.layers)]
    return "/".join(filter(None, own)) or layer.label


def finding(layer: LayerError) -> str:
    """What mainly goes wrong in a layer."""
    if layer.cause is Cause.WEIGHTS and (spread := layer.weight_spread):
        if len(spread.limits) == 1 and spread.imbalance >= _LOPSIDED:
            return f"one weight scale, and a channel {spread.imbalance:.0f}× the median"
        return f"weights rounded to {spread.bits} bits"
    side = "output" if layer.operator else "input"
    if layer.cause is Cause.CLIPPING:
        return f"{side} clipped in {saturation_text(layer.saturation)} of its values"
    return f"{side} rounded" + (f" to {s.bits} bits" if (s := layer.output_spread) else "")


def cause_shares(errors: LayerErrors) -> dict[Cause, float]:
    total = errors.total or 1.0
    return {cause: sum(each.causes[cause] for each in errors.layers) / total for cause in Cause}


def cause_text(errors: LayerErrors) -> str:
    return ", ".join(f"{cause} {percent_text(s)}" for cause, s in cause_shares(errors).items())
