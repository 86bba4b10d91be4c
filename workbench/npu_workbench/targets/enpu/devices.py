"""The generations of the eNPU that Qualcomm's public SDK compiles for."""

from functools import partial

from npu_workbench.targets.enpu.fixes import ENPU_FIXES
from npu_workbench.targets.enpu.performance import PERFORMANCE_OPTIONS, deadline, frame_budget
from npu_workbench.targets.enpu.placement import place
from npu_workbench.targets.enpu.rules import BOOK, MOST_AXES
from npu_workbench.targets.enpu.scheme import QUANTIZATION_OPTIONS, enpu_scheme
from npu_workbench.targets.target import (
    Device,
    Numerics,
    Placer,
    Target,
    VendorRuntime,
    VendorTools,
)
from npu_workbench.targets.vendor.handoff import HandOff, Handover


def _hand_off(version: str, handover: Handover) -> HandOff:
    from npu_workbench.targets.enpu.handoff import hand_off  # late, as it needs onnx

    return hand_off(version, handover)


ENPU_TARGETS = tuple(
    Target(
        name=f"enpu-{version}",
        title=f"Qualcomm eNPU {version}",
        family="Qualcomm eNPU",
        options=(*QUANTIZATION_OPTIONS, *PERFORMANCE_OPTIONS),
        placer=Placer(partial(place, f"enpu-{version}"), rules=BOOK, fixes=ENPU_FIXES),
        numerics=Numerics(
            enpu_scheme,
            basis="The emulator follows the scheme of Qualcomm's AIMET for the eNPU. "
            "It has not been compared with Qualcomm's tools or a device.",
        ),
        device=Device(accelerator="eNPU", cpu="Hexagon DSP", generation=version),
        vendor=VendorTools(hand_off=partial(_hand_off, version)),
        runtime=VendorRuntime(
            greatest_rank=MOST_AXES, frame_budget=frame_budget, deadline=deadline
        ),
    )
    for version in ("v5", "v6")
)
