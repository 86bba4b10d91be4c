"""Every kind of arithmetic that a target asks for, without its calibration passes."""

from npu_workbench.quantize.scheme import Scheme, always
from npu_workbench.targets.cpu.devices import cpu_scheme
from npu_workbench.targets.enpu.scheme import enpu_scheme
from npu_workbench.targets.tidl.scheme import tidl_scheme
from npu_workbench.targets.tinpu.scheme import tinpu_scheme

FINE = Scheme(31, per_channel=True, weight_bits=16, activation_bits=16, takes_zero_points=always)
"""So fine that only a fault is audible."""
PLAIN = {"refine": False}


def tidl(tensor_bits=8, accuracy_level=9, **advanced):
    advanced = {"bias_calibration": 0} | advanced
    settings = {f"advanced_options:{key}": value for key, value in advanced.items()}
    return tidl_scheme(settings | {"tensor_bits": tensor_bits, "accuracy_level": accuracy_level})


SCHEMES = {
    "mcu": tinpu_scheme(PLAIN),
    "mcu 4 bits": tinpu_scheme(PLAIN | {"weight_bits": 4}),
    "mcu 2 bits": tinpu_scheme(PLAIN | {"weight_bits": 2}),
    "tidl shift": tidl(),
    "tidl channel-wise": tidl(channel_wise_quantization=1),
    "tidl powers of two": tidl(quantization_scale_type=1),
    "tidl multiplier": tidl(quantization_scale_type=4),
    "tidl 16 bits": tidl(tensor_bits=16),
    "enpu": enpu_scheme(PLAIN),
    "enpu 16 bits": enpu_scheme(PLAIN | {"activation_bits": 16}),
    "cpu": cpu_scheme(PLAIN),
}
