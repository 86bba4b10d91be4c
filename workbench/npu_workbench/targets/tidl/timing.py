"""The rates of the latency estimate. tests/targets/latency holds the timings that give them."""

from dataclasses import replace

from npu_workbench.analysis.cost.latency import Error, Rates, Timing
from npu_workbench.targets.tidl.socs import SMALL_MMA, Soc

A53_ERROR, A72_ERROR = Error(median=0.18, worst_factor=1.9), Error(median=0.04, worst_factor=1.2)
"""Of the Arm cores' rates alone."""


def _timing(c7x: Rates, error: Error, least_macs: int, arm: Rates, arm_error: Error) -> Timing:
    """All rates are in cycles of the C7x."""
    return Timing(
        clock=1e9,
        accelerator=c7x,
        wide=replace(c7x, mac=4 * c7x.mac, weight=2 * c7x.weight, output=2 * c7x.output),
        float_cpu=arm,
        crossing=Rates(layer=c7x.layer, output=arm.output),
        error=error,
        fitted_macs=(least_macs, 13_375_948_800),
        subject="8-bit vision networks on one C7x core",
        wide_basis="At 16 bits the matrix unit is half as high and wide, so a MAC counts four "
        "times and data twice. No timings are published that would give the error of that.",
        float_cpu_basis=f"Times on the Arm cores are fitted to ncnn on like cores ({arm_error}); "
        "onnxruntime may be slower. A crossing costs a layer's set-up and a pass over its tensor.",
    )


_SMALL = _timing(
    Rates(layer=37_000, mac=0.00204, weight=0.401, output=0.107),
    Error(median=0.27, worst_factor=1.6),
    least_macs=0,
    arm=Rates(mac=0.0659, output=7.88),
    arm_error=A53_ERROR,
)
_LARGE = _timing(
    Rates(layer=26_000, mac=0.000230, weight=0.0894, output=0.126),
    Error(median=0.33, worst_factor=1.9),
    least_macs=568_741_376,
    arm=Rates(mac=0.0486, output=5.31),
    arm_error=A72_ERROR,
)


def timing_of(soc: Soc) -> Timing:
    return _SMALL if soc.name in SMALL_MMA else _LARGE
