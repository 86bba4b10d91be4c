"""The generations of the eNPU that Qualcomm's public SDK compiles for."""

from functools import partial

from npu_workbench.targets.enpu.performance import PERFORMANCE_OPTIONS, deadline, frame_budget
from npu_workbench.targets.enpu.placement import place
from npu_workbench.targets.enpu.rules import BOOK, MOST_AXES
from npu_workbench.targets.enpu.scheme import QUANTIZATION_OPTIONS, enpu_scheme
from npu_workbench.targets.target import Target
from npu_workbench.targets.vendor.handoff import HandOff, Handover


def _hand_off(version: str, handover: Handover) -> HandOff:
    from npu_workbench.targets.enpu.handoff import hand_off  # late, as it needs onnx

    return hand_off(version, handover)


ENPU_TARGETS = tuple(
    Target(
        name=f"enpu-{version}",
        title=f"Qualcomm eNPU {version}",
        family="Qualcomm eNPU",
        accelerator="eNPU",
        cpu="Hexagon DSP",
        options=(*QUANTIZATION_OPTIONS, *PERFORMANCE_OPTIONS),
        place=partial(place, f"enpu-{version}"),
        scheme=enpu_scheme,
        generation=version,
        greatest_rank=MOST_AXES,
        frame_budget=frame_budget,
        deadline=deadline,
        emulation_basis="The emulator follows the scheme of Qualcomm's AIMET for the eNPU. "
        "It has not been compared with Qualcomm's tools or a device.",
        rules=BOOK,
        hand_off=partial(_hand_off, version),
    )
    for version in ("v5", "v6")
)
