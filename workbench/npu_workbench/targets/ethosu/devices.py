"""The Ethos-U targets. The window lists them, so what needs onnx is imported on first use."""

from functools import partial

from npu_workbench.plugin import (
    MEMORY_OPTIONS,
    REFINE,
    REFINING,
    Calibration,
    Candidate,
    Capacity,
    Device,
    HandOff,
    Handover,
    Latency,
    Layer,
    Memory,
    Numerics,
    Placer,
    Scheme,
    Settings,
    Target,
    VendorTools,
    Verdicts,
    always,
    tuned_c,
)
from npu_workbench.targets.ethosu.settings import ACCELERATORS, Accelerator


def _scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        always_signed=True,
        takes_zero_points=always,
        follows_litert=True,
        fuses=_has_erf,
    )


def _has_erf(formula: Layer) -> bool:
    """TFLite has GELU, but not the Erf with which exporters spell it out."""
    return any(node.op == "Erf" for node in formula.nodes)


def _place(accelerator: Accelerator, candidate: Candidate) -> Verdicts:
    from npu_workbench.targets.ethosu.placement import place

    return place(accelerator, candidate)


def _hand_off(accelerator: Accelerator, handover: Handover) -> HandOff:
    from npu_workbench.targets.ethosu.handoff import hand_off

    return hand_off(accelerator, handover)


def _costs(accelerator: Accelerator, handover: Handover) -> tuple[Memory, Latency | None]:
    from npu_workbench.targets.ethosu.costs import costs

    return costs(accelerator, handover)


ETHOS_U_TARGETS = tuple(
    Target(
        name=each.name,
        title=each.title,
        family="Arm Ethos-U",
        options=(REFINE, *each.generation.options, *MEMORY_OPTIONS),
        placer=Placer(partial(_place, each), basis="measured"),
        numerics=Numerics(
            _scheme,
            basis="The emulator follows LiteRT's reference kernels, and compiling compares the "
            "two. It has not been compared with an Ethos-U.",
            combinations=each.generation.conflicts,
        ),
        device=Device(cpu="Arm Cortex-M", memory=Capacity(), c_options=tuned_c),
        vendor=VendorTools(hand_off=partial(_hand_off, each), costs=partial(_costs, each)),
    )
    for each in ACCELERATORS
)
