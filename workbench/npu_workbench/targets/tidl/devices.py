"""A target for each SoC that runs TIDL."""

from functools import partial

from npu_workbench.targets.handoff import HandOff, Handover
from npu_workbench.targets.target import Target
from npu_workbench.targets.tidl.fixes import TIDL_FIXES
from npu_workbench.targets.tidl.notices import notices
from npu_workbench.targets.tidl.options import quantization_options, recommended_changes
from npu_workbench.targets.tidl.placement_options import DENIED_NODES, PLACEMENT_OPTIONS
from npu_workbench.targets.tidl.placing import place
from npu_workbench.targets.tidl.results.reader import reader_for
from npu_workbench.targets.tidl.rules.book import BOOK
from npu_workbench.targets.tidl.scheme import (
    idle_quantization_settings,
    tidl_scheme,
    width_conflicts,
)
from npu_workbench.targets.tidl.socs import SOCS, Soc
from npu_workbench.targets.tidl.timing import timing_of
from npu_workbench.targets.tidl.versions import toolchain_of


def _hand_off(soc: Soc, handover: Handover) -> HandOff:
    from npu_workbench.targets.tidl.handoff import hand_off  # late, as it needs onnx

    return hand_off(soc, handover)


def _target(soc: Soc) -> Target:
    toolchain = toolchain_of(soc)
    return Target(
        name=soc.name,
        title=f"TI {soc.title}",
        family="TI TIDL",
        accelerator="C7x-MMA",
        cpu=soc.cpu,
        options=(
            toolchain.tools,
            toolchain.sdk,
            *PLACEMENT_OPTIONS,
            *quantization_options(soc.has_asymmetric_quantization),
        ),
        place=partial(place, soc),
        scheme=tidl_scheme,
        emulation_basis="The emulator follows TIDL's documented scheme. "
        "It has not been compared with TI's tools or a board.",
        idle_settings=idle_quantization_settings,
        combinations=width_conflicts,
        recommended=recommended_changes(soc.has_asymmetric_quantization),
        aliases=soc.aliases,
        rules=BOOK,
        reader=reader_for(toolchain.tools, timing_of(soc).clock),
        notices=partial(notices, soc),
        deny_list=DENIED_NODES,
        fixes=TIDL_FIXES,
        toolchain=toolchain,
        timing=timing_of(soc),
        hand_off=partial(_hand_off, soc),
    )


TIDL_TARGETS = tuple(map(_target, SOCS))
