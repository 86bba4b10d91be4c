"""Every target, and every setting, by name. Targets come from entry points, our own included."""

from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from npu_workbench.base.errors import unknown_name
from npu_workbench.base.installation import DISTRIBUTION
from npu_workbench.settings.common import COMMON_OPTIONS
from npu_workbench.settings.options import Option
from npu_workbench.targets.settings import C_OPTIONS
from npu_workbench.targets.target import Target

GROUP = "npu_workbench.targets"
CPU_BASELINE = "cortex-m4"
"""The plain arithmetic that an accelerator's is compared with."""


def _installed() -> tuple[tuple[Target, ...], tuple[str, ...]]:
    """The targets, ours first, and why any plug-in was left out."""
    targets: list[Target] = []
    warnings = []
    for entry in sorted(entry_points(group=GROUP), key=lambda each: (_is_foreign(each), each.name)):
        try:
            targets += _offered_by(entry, taken={n for t in targets for n in (t.name, *t.aliases)})
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            warnings.append(f"The plug-in '{entry.name}' ({entry.value}) was left out. {cause}")
    return tuple(targets), tuple(warnings)


def _is_foreign(entry: EntryPoint) -> bool:
    return entry.dist is None or entry.dist.name != DISTRIBUTION


def _offered_by(entry: EntryPoint, taken: set[str]) -> list[Target]:
    loaded = entry.load()
    offered = list(loaded) if isinstance(loaded, tuple | list) else [loaded]
    for target in offered:
        if not isinstance(target, Target):
            raise TypeError("It must be a Target, or a tuple of them.")
        for name in (target.name, *target.aliases):
            if name in taken or name != name.strip().lower():
                raise ValueError(f"'{name}' is taken already, or is not in lower case.")
            taken.add(name)
    return [replace(t, options=(*t.options, *C_OPTIONS, *COMMON_OPTIONS)) for t in offered]


TARGETS, PLUG_IN_WARNINGS = _installed()
_BY_NAME = {alias: target for target in TARGETS for alias in (target.name, *target.aliases)}
_OPTIONS = {option.key: option for target in TARGETS for option in target.options}


def target_named(name: str) -> Target:
    if (target := _BY_NAME.get(name.strip().lower())) is None:
        raise unknown_name("target", name.lower(), _BY_NAME)
    return target


def option_named(key: str, target: Target) -> Option[Any]:
    """The target's own option, or else another's: a project keeps those for a later switch."""
    known = _OPTIONS | {option.key: option for option in target.options}
    if key not in known:
        # A vendor's prefix is easy to forget, and would dominate the likeness of two keys.
        same_ending = [other for other in known if other.endswith(f":{key}")]
        raise unknown_name("setting", key, same_ending or known)
    return known[key]


def without_prefix(setting: str) -> str:
    """For where room is short. This prefix, unlike deny_list:, tells no two keys apart."""
    return setting.removeprefix("advanced_options:")
