"""Whether a tool tag goes with a board's SDK, and which one does."""

from collections.abc import Sequence

from npu_workbench.targets.tidl.releases import RELEASES, Release, line_of, releases_for
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.toolchain import Pairing, Standing


def pair(soc: Soc, tag: str, sdk: str) -> Pairing:
    """Without an SDK, any that TI lists for the SoC will do."""
    fitting = [each for each in releases_for(soc) if not sdk or sdk in each.sdks[soc]]
    if shipped := [each for each in fitting if each.tag == tag]:
        text = f"TI validated {tag} on the {soc.title} with SDK {_sdks(shipped, soc)}."
        return Pairing(Standing.VALIDATED, text)
    if patched := [each for each in fitting if tag in each.patches_for(soc)]:
        return Pairing(Standing.PATCH_NEEDED, _patch_advice(soc, tag, patched))

    better = fitting[0] if sdk and fitting else _nearest(soc, tag)
    sentences = [_where_the_tag_belongs(soc, tag)]
    if sdk and fitting:
        patches = ", ".join(better.patches_for(soc))
        others = f", or after a firmware update with {patches}" if patches else ""
        sentences.append(f"SDK {sdk} pairs with {better.tag}{others}.")
    elif sdk:
        sentences.append(f"TI lists no SDK {sdk} for the {soc.title}.")
    return Pairing(Standing.NOT_VALIDATED, " ".join(sentences), better.tag)


def _patch_advice(soc: Soc, tag: str, patched: Sequence[Release]) -> str:
    adas = [each for each in patched if tag not in each.patches]
    edition = f" On SDK {_sdks(adas, soc)} it is for the ADAS edition only." if adas else ""
    return (
        f"{tag} is a patch release for SDK {_sdks(patched, soc)}.{edition} Update the board's "
        "firmware and libraries to this tag too, or the board may refuse the artifacts. "
        f"Without an update, use {' or '.join(each.tag for each in patched)}."
    )


def _where_the_tag_belongs(soc: Soc, tag: str) -> str:
    if own := [each for each in releases_for(soc) if tag in (each.tag, *each.patches_for(soc))]:
        return f"On the {soc.title}, {tag} is for SDK {_sdks(own, soc)}."
    listed = [each for each in RELEASES if tag in (each.tag, *each.patches)]
    siblings = ", ".join(dict.fromkeys(other.title for each in listed for other in each.sdks))
    found = f"is validated on the {siblings}, not on" if listed else "is not in TI's table for"
    nearest = _nearest(soc, tag)
    return (
        f"{tag} {found} the {soc.title}. "
        f"The nearest release for it is {nearest.tag}, with SDK {_sdks([nearest], soc)}."
    )


def _nearest(soc: Soc, tag: str) -> Release:
    """The SoC's first release from this tag on, within the tag's line if it has any there."""
    releases = releases_for(soc)
    releases = [each for each in releases if line_of(each.tag) == line_of(tag)] or releases
    return next((each for each in reversed(releases) if each.tag >= tag), releases[0])


def _sdks(releases: Sequence[Release], soc: Soc) -> str:
    versions = (release.sdks[soc] for release in releases)
    return " or ".join(f"{linux} (RTOS {rtos[0]})" if rtos else linux for linux, *rtos in versions)
