"""The SoCs that run TIDL."""

from functools import partial

from npu_workbench.targets.target import Target
from npu_workbench.targets.tidl.fixes import TIDL_FIXES
from npu_workbench.targets.tidl.options import QUANTIZATION_OPTIONS
from npu_workbench.targets.tidl.placement_options import DENIED_NODES
from npu_workbench.targets.tidl.placing import place
from npu_workbench.targets.tidl.rules import BOOK
from npu_workbench.targets.tidl.scheme import idle_quantization_settings, tidl_scheme

TIDL_TARGETS = (
    Target(
        name="am67a",
        title="TI AM67A",
        family="TI TIDL",
        accelerator="C7x-MMA",
        cpu="Arm Cortex-A53",
        options=(DENIED_NODES, *QUANTIZATION_OPTIONS),
        place=partial(place, "am67a"),
        scheme=tidl_scheme,
        emulation_basis="The emulator follows TIDL's documented scheme. "
        "It has not been compared with TI's tools or a board.",
        idle_settings=idle_quantization_settings,
        rules=BOOK,
        deny_list=DENIED_NODES,
        fixes=TIDL_FIXES,
        aliases=("j722s", "tda4aen"),
    ),
)
