"""The rates of one C7x core, as tests/targets/latency fits them to published timings."""

from npu_workbench.analysis.latency import Error, Rates, Timing
from npu_workbench.targets.tidl.socs import SMALL_MMA, Soc

_SUBJECT = "8-bit vision networks on one C7x core"

_SMALL = Timing(
    clock=1e9,
    accelerator=Rates(layer=37_000, mac=0.00204, weight=0.401, output=0.107),
    error=Error(median=0.27, worst_factor=1.6),
    fitted_macs=(0, 13_375_948_800),
    subject=_SUBJECT,
)
_LARGE = Timing(
    clock=1e9,
    accelerator=Rates(layer=26_000, mac=0.000230, weight=0.0894, output=0.126),
    error=Error(median=0.33, worst_factor=1.9),
    fitted_macs=(568_741_376, 13_375_948_800),
    subject=_SUBJECT,
)


def timing_of(soc: Soc) -> Timing:
    return _SMALL if soc.name in SMALL_MMA else _LARGE
