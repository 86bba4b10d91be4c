"""TI's table of tool tags and the SDKs that they were validated with.

Tags and SDK versions have two digits a field, so they compare as text.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from npu_workbench.settings.options import Settings
from npu_workbench.targets.tidl.socs import AM62A, AM67A, AM68A, AM69A, TDA4VM, Soc
from npu_workbench.targets.vendor.toolchain import Version

LINE_11_00, LINE_11_02 = "11_00", "11_02"
"""The lines of tools whose rules are known."""
SOURCE_TAG = "11_02_04_00"
"""The release of the importer's source. What a later state of it adds has no known release."""

_LARGE = (TDA4VM, AM68A, AM69A)


@dataclass(frozen=True)
class Release:
    tag: str
    """The tools that work with these SDKs as they are shipped."""
    sdks: Mapping[Soc, tuple[str, ...]]
    """The Linux SDK, then the RTOS SDK if its number differs."""
    patches: tuple[str, ...] = ()
    """The tags that work once the board has their firmware and libraries."""
    adas_patches: Mapping[Soc, tuple[str, ...]] = field(default_factory=dict)
    """The same, for the ADAS edition of an SDK only."""

    def patches_for(self, soc: Soc) -> tuple[str, ...]:
        return self.patches + self.adas_patches.get(soc, ())


RELEASES = (
    Release("11_02_16_00", dict.fromkeys((AM67A, *_LARGE), ("11.02.01.03",))),
    Release("11_02_12_00", {AM67A: ("11.02.00.06", "11.02.00.10")}, ("11_02_17_00",)),
    Release("11_02_04_00", dict.fromkeys(_LARGE, ("11.02.00.04", "11.02.00.06")), ("11_02_17_00",)),
    Release(
        "11_01_06_00",
        {AM62A: ("11.01.07.05",)} | dict.fromkeys((AM67A, *_LARGE), ("11.01.00.03", "11.01.00.04")),
        ("11_02_05_00", "11_02_07_00", "11_02_13_00", "11_02_17_00"),
    ),
    Release(
        "11_00_06_00",
        dict.fromkeys((AM67A, *_LARGE), ("11.00.00.08", "11.00.00.06")),
        ("11_00_08_00", "11_01_05_00", "11_01_07_00", "11_02_05_00", "11_02_07_00", "11_02_13_00"),
        {AM69A: ("11_02_17_00",)},
    ),
    Release(
        "10_01_00_02",
        {AM62A: ("10.01.00.05",), AM69A: ("10.01.00.05", "10.01.00.04")}
        | dict.fromkeys((AM67A, TDA4VM, AM68A), ("10.01.00.04",)),
        ("10_01_04_00", "11_00_07_00"),
    ),
    Release(
        "10_00_02_00",
        {AM62A: ("10.00.00.08",)} | dict.fromkeys((AM67A, *_LARGE), ("10.00.00.08", "10.00.00.05")),
        ("10_00_04_00", "10_00_06_00", "10_00_08_00", "10_01_03_00"),
    ),
    Release(
        "09_02_06_00",
        dict.fromkeys((AM62A, AM67A, *_LARGE), ("09.02.00.05",)),
        ("09_02_07_00", "09_02_09_00", "10_00_03_00", "10_00_05_00", "10_00_07_00"),
    ),
    Release(
        "09_01_00_02",
        {AM62A: ("09.01.00.07",)} | dict.fromkeys(_LARGE, ("09.01.00.06",)),
        ("09_01_00_05", "09_01_01_01", "09_01_03_00", "09_01_04_00", "09_01_06_00", "09_01_07_00"),
    ),
    Release(
        "09_00_00_06",
        {AM62A: ("09.00.00.08",)} | dict.fromkeys(_LARGE, ("09.00.00.08", "09.00.00.02")),
        ("09_00_00_07",),
    ),
    Release(
        "08_06_00_02",
        {
            AM62A: ("08.06.00.45",),
            TDA4VM: ("08.06.00.11", "08.06.00.12"),
            AM68A: ("08.06.00.10", "08.06.00.11"),
            AM69A: ("08.06.00.12", "08.06.00.14"),
        },
        ("08_06_00_03",),
    ),
    Release("08_05_00_11", {TDA4VM: ("08.05.00.11",)}),
)


def releases_for(soc: Soc) -> list[Release]:
    """The newest first."""
    return [release for release in RELEASES if soc in release.sdks]


def line_of(tag: str) -> str:
    return tag[: len(LINE_11_00)]


def rules_line(soc: Soc, settings: Settings) -> str:
    """The known line that is nearest to the chosen tools."""
    return LINE_11_00 if line_of(tools_option(soc).of(settings)) <= LINE_11_00 else LINE_11_02


@cache
def tools_option(soc: Soc) -> Version:
    releases = releases_for(soc)
    patches = {tag: "patch release" for release in releases for tag in release.patches_for(soc)}
    defaults = {release.tag: f"for SDK {release.sdks[soc][0]}" for release in releases}
    return Version(
        key="tools",
        label="Tools",
        help="The tag of edgeai-tidl-tools that will compile the model. It selects the rules.",
        default=releases[0].tag,
        choices=dict(sorted((patches | defaults).items(), reverse=True)),
        separator="_",
        short_forms={line_of(tag): tag for tag in (*sorted(patches), *sorted(defaults))},
        affects_placement=True,
    )


@cache
def sdk_option(soc: Soc) -> Version:
    releases = releases_for(soc)
    known = {sdk: f"pairs with {release.tag}" for release in releases for sdk in release.sdks[soc]}
    linux = [release.sdks[soc][0] for release in releases]
    beginnings = [(sdk.rsplit(".", dropped)[0], sdk) for sdk in linux for dropped in (1, 2)]
    return Version(
        key="sdk",
        label="Board SDK",
        help="The version of the Processor SDK on the board, to check the tools against.",
        default="",
        choices={"": "not stated"} | known,
        separator=".",
        short_forms={
            start: sdk
            for start, sdk in beginnings
            if sum(other.startswith(start) for other in linux) == 1
        },
        affects_output=True,
    )
