"""The HTP targets. The window lists them, so what needs onnx is imported on first use."""

from collections.abc import Mapping
from functools import partial

from npu_workbench.engines.catalog import Engine
from npu_workbench.placement.verdicts import Verdicts
from npu_workbench.targets.htp.scheme import COMPILE_SECONDS, QUANTIZATION_OPTIONS, htp_scheme
from npu_workbench.targets.htp.socs import SOCS, HtpSoc
from npu_workbench.targets.target import Candidate, Device, Numerics, Placer, Target, VendorTools
from npu_workbench.targets.vendor.handoff import HandOff, Handover
from npu_workbench.tasks.tail import QUANTIZE_TAIL


def _place(soc: HtpSoc, candidate: Candidate) -> Verdicts:
    from npu_workbench.targets.htp.placement import place

    return place(soc, candidate.graph, candidate.settings)


def _hand_off(soc: HtpSoc, handover: Handover) -> HandOff:
    from npu_workbench.targets.htp.handoff import hand_off

    return hand_off(soc, handover)


def _emulator(soc: HtpSoc, files: Mapping[str, bytes]) -> Engine:
    from npu_workbench.targets.htp.tools import QnnEmulator

    return QnnEmulator(soc, files)


HTP_TARGETS = tuple(
    Target(
        name=f"htp-{soc.name.lower()}",
        title=f"Qualcomm {soc.name} HTP",
        family="Qualcomm Hexagon HTP",
        options=(*QUANTIZATION_OPTIONS, QUANTIZE_TAIL, COMPILE_SECONDS),
        placer=Placer(partial(_place, soc), basis="measured"),
        numerics=Numerics(
            htp_scheme,
            basis="The emulator has the scales and weights that Qualcomm's compiler is "
            "given, but rounds in its own way. Compiling compares it with Qualcomm's emulator.",
            widens_tail=True,
        ),
        device=Device(accelerator="HTP", cpu="Arm CPU", generation=soc.architecture),
        vendor=VendorTools(hand_off=partial(_hand_off, soc), emulator=partial(_emulator, soc)),
    )
    for soc in SOCS
)
