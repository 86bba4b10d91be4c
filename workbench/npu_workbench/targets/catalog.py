"""Every target, and every setting, by name."""

from dataclasses import replace
from typing import Any

from npu_workbench.base.errors import unknown_name
from npu_workbench.settings.common import COMMON_OPTIONS
from npu_workbench.settings.options import Option
from npu_workbench.targets.cpu.devices import CPU_TARGETS
from npu_workbench.targets.enpu.devices import ENPU_TARGETS
from npu_workbench.targets.htp.devices import HTP_TARGETS
from npu_workbench.targets.settings import C_OPTIONS
from npu_workbench.targets.target import Target
from npu_workbench.targets.tidl.devices import TIDL_TARGETS
from npu_workbench.targets.tinpu.devices import TINPU_TARGETS

TARGETS = tuple(
    replace(target, options=(*target.options, *C_OPTIONS, *COMMON_OPTIONS))
    for target in (*TINPU_TARGETS, *TIDL_TARGETS, *ENPU_TARGETS, *HTP_TARGETS, *CPU_TARGETS)
)
CPU_BASELINE = CPU_TARGETS[0].name
"""The plain arithmetic that an accelerator's is compared with."""


def target_named(name: str) -> Target:
    known = {alias: target for target in TARGETS for alias in (target.name, *target.aliases)}
    if (target := known.get(name.strip().lower())) is None:
        raise unknown_name("target", name.lower(), known)
    return target


def option_named(key: str, target: Target) -> Option[Any]:
    """The target's own option, or else another's: a project keeps those for a later switch."""
    known = {option.key: option for each in (*TARGETS, target) for option in each.options}
    if key not in known:
        # A vendor's prefix is easy to forget, and would dominate the likeness of two keys.
        same_ending = [other for other in known if other.endswith(f":{key}")]
        raise unknown_name("setting", key, same_ending or known)
    return known[key]


def without_prefix(setting: str) -> str:
    """For where room is short. This prefix, unlike deny_list:, tells no two keys apart."""
    return setting.removeprefix("advanced_options:")
