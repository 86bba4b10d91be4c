"""What follows from a tool tag: the runtimes, the models that they read, and the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from npu_workbench.settings.options import Settings
from npu_workbench.targets.tidl.releases import (
    LINE_11_00,
    LINE_11_02,
    RELEASES,
    Release,
    line_of,
    releases_for,
    rules_line,
    sdk_option,
    tools_option,
)
from npu_workbench.targets.tidl.socs import AM67A, Soc
from npu_workbench.targets.tidl.sources import COMPATIBILITY
from npu_workbench.targets.vendor.toolchain import (
    Finding,
    ModelFacts,
    Pairing,
    Standing,
    Toolchain,
    ToolchainReview,
)

_NEW_RUNTIME_TAGS = ("11_02_16_00", "11_02_17_00")
_OTHER_RUNTIMES = {"ONNX": "1.14.0", "TFLite": "2.12.0", "TVM": "0.18.0"}
_UNKNOWN = "–"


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


@dataclass(frozen=True)
class _OnnxRuntime:
    version: str
    opset: int
    ir_version: int
    doubt: str = ""

    def __str__(self) -> str:
        limits = f"{self.version}, up to opset {self.opset} and IR version {self.ir_version}"
        return f"{limits} ({self.doubt})" if self.doubt else limits


_OLD_RUNTIME, _NEW_RUNTIME = _OnnxRuntime("1.15", 19, 9), _OnnxRuntime("1.23", 21, 10)


def toolchain_of(soc: Soc) -> Toolchain:
    return Toolchain(tools_option(soc), sdk_option(soc), partial(review, soc))


def review(soc: Soc, settings: Settings, model: ModelFacts | None) -> ToolchainReview:
    tag, sdk = tools_option(soc).of(settings), sdk_option(soc).of(settings)
    return ToolchainReview(
        tools=tag,
        sdk=sdk,
        pairing=pair(soc, tag, sdk),
        runtimes=_runtimes(tag),
        model_checks=check_model(tag, model.opset, model.ir_version) if model else (),
        loaders=_loaders(model),
        notes=(*borrowed_rules(soc, settings), *_host_notes(soc, tag)),
        source=COMPATIBILITY,
    )


def borrowed_rules(soc: Soc, settings: Settings) -> tuple[str, ...]:
    tag, line = tools_option(soc).of(settings), rules_line(soc, settings)
    if line_of(tag) == line:
        return ()
    return (f"Placement for tools {tag} uses the rules of {line}, the nearest line that is known.",)


def check_model(tag: str, opset: int, ir_version: int) -> tuple[Finding, ...]:
    runtime = onnx_runtime(tag)
    if runtime is None:
        unknown = f"The limit of tools {tag} is not known."
        return (
            Finding("Opset", f"The model has opset {opset}. {unknown}"),
            Finding("IR version", f"The model has IR version {ir_version}. {unknown}"),
        )

    def check(subject: str, noun: str, found: int, most: int) -> Finding:
        text = f"The model has {noun} {found}, and tools {tag} read up to {most}"
        text += f" ({runtime.doubt})." if runtime.doubt else "."
        remedy = f" Export it with {noun} {most} or lower." if found > most else ""
        return Finding(subject, text + remedy, found <= most)

    return (
        check("Opset", "opset", opset, runtime.opset),
        check("IR version", "IR version", ir_version, runtime.ir_version),
    )


def onnx_runtime(tag: str) -> _OnnxRuntime | None:
    if tag in _NEW_RUNTIME_TAGS:
        return _NEW_RUNTIME
    if tag > _NEW_RUNTIME_TAGS[0]:
        return replace(_NEW_RUNTIME, doubt=f"assumed from {_NEW_RUNTIME_TAGS[-1]}")
    if line_of(tag) == LINE_11_02:
        doubt = f"uncertain: ONNX Runtime became {_NEW_RUNTIME.version} by {_NEW_RUNTIME_TAGS[0]}"
        return replace(_OLD_RUNTIME, doubt=doubt)
    return _OLD_RUNTIME if line_of(tag) >= LINE_11_00 else None


def _runtimes(tag: str) -> tuple[Finding, ...]:
    basis = "" if tag in _NEW_RUNTIME_TAGS else f" (assumed from {_NEW_RUNTIME_TAGS[-1]})"
    is_known = line_of(tag) >= LINE_11_02
    return (
        Finding("ONNX Runtime", str(onnx_runtime(tag) or _UNKNOWN)),
        *(
            Finding(name, version + basis if is_known else _UNKNOWN)
            for name, version in _OTHER_RUNTIMES.items()
        ),
    )


def _loaders(model: ModelFacts | None) -> tuple[Finding, ...]:
    is_whole = model.is_fully_offloaded if model else None
    prediction = {None: "", True: " That is predicted here.", False: " Here some fall back."}
    return (
        Finding(
            "onnxrt", "Loads what was compiled from ONNX, and runs fallbacks on the Arm cores."
        ),
        Finding("tflitert", "Does the same for what was compiled from TFLite."),
        Finding("tidlrt", f"Needs every node to be offloaded.{prediction[is_whole]}", is_whole),
    )


def _host_notes(soc: Soc, tag: str) -> list[str]:
    notes = [
        "Compiling needs an x86 Linux host and Python 3.10. The board, and C++, only run "
        "inference. Artifacts are tied to one SoC and one firmware."
    ]
    if line_of(tag) >= LINE_11_02:
        notes.append(
            "TI's setup script wants the family's name: after ./scripts/setup/setup.sh, "
            f"run source ./scripts/setup/setup_env.sh {soc.key}"
        )
    if soc is AM67A:
        notes += [
            "The AM67A's newest SDK, 11.02.01.03, is published under the J722S name. "
            "The page under the AM67A name stops at 11.00.00.08.",
            "Run ONNX's shape inference on the model first: a file without shape information is "
            "reported to prevent import.",
        ]
    return notes
