"""Each device's rates, as tests/targets/latency fits them to published timings."""

from npu_workbench.analysis.latency import Error, Rates, Timing

_SUBJECT = "libraries from TI's compiler"

F28P55X_TIMING = Timing(
    clock=150e6,
    accelerator=Rates(layer=8820, mac=0.714),
    cpu=Rates(mac=9.53, output=41.8),
    library=Rates(layer=621, mac=6.75),
    conversion=Rates(output=135),  # published as such, and not fitted
    error=Error(median=0.21, worst_factor=2.4),
    fitted_macs=(288, 1_950_336),
    subject=_SUBJECT,
)
MSPM0G5187_TIMING = Timing(
    clock=80e6,
    accelerator=Rates(layer=3700, mac=0.640, weight=2.94),
    cpu=Rates(mac=12.8, output=458),
    error=Error(median=0.51, worst_factor=3.5),
    fitted_macs=(4096, 246_984),
    subject=_SUBJECT,
)
AM13E2_TIMING = Timing(
    clock=200e6,
    accelerator=Rates(start=13_600, mac=0.735),
    cpu=Rates(mac=7.76),
    error=Error(median=0.15, worst_factor=1.2),
    fitted_macs=(11_328, 610_560),
    subject=f"one family of small 1-D CNNs in {_SUBJECT}",
)
