"""The last stages: make the C and the hand-off, check them, and write it all as a bundle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from npu_workbench.base.archive import save_record
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.progress import Stage, Step, Tick
from npu_workbench.codegen.signal.firmware import FIRMWARE_FOLDER
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.bundle.decoded import TAIL
from npu_workbench.compiler.bundle.folder import (
    Digests,
    at_rest,
    carry_over,
    replacing_folder,
    require_replaceable,
    write_files,
)
from npu_workbench.compiler.bundle.manifest import (
    C_FOLDER,
    MANIFEST,
    PROGRAM,
    VENDOR_FOLDER,
    read_manifest,
)
from npu_workbench.compiler.bundle.summary import manifest_of
from npu_workbench.compiler.checks import (
    check_c,
    check_latency,
    check_memory,
    check_of,
    check_pairing,
    check_placement,
    check_weights,
)
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Budgets, Check, Compilation
from npu_workbench.compiler.stages.code import NoC
from npu_workbench.compiler.stages.firmware import bundled_firmware
from npu_workbench.compiler.stages.handoff import (
    NoHandOff,
    affordable,
    check_handed_over,
)
from npu_workbench.compiler.vendor.emulator import check_vendor_emulator
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import Project
from npu_workbench.targets.vendor.handoff import HandOff


def compile_bundle(pipeline: Pipeline, folder: Path) -> Compilation:
    """A failed check is a result like any other: the bundle is written, and records it."""
    folder = folder.resolve()
    replaced = require_room(pipeline.project, folder)
    if replaced and pipeline.tuning and pipeline.tuning.stale:
        raise InputError(f"{pipeline.tuning.stale} The bundle {folder.name} was left as it is.")
    quantization = pipeline.quantization
    code, hand_off, budgets, checks = _make_and_check(pipeline)
    with _stage(pipeline, Stage.BUNDLE), replacing_folder(folder) as draft:
        save_record(draft / PROGRAM, pipeline.program)
        if pipeline.has_data and (tail := pipeline.data.tail):
            write_files(draft, {TAIL: tail})
        if isinstance(code, GeneratedC):
            write_files(draft / C_FOLDER, code.files)
            firmware = bundled_firmware(
                pipeline.project,
                pipeline.program,
                code,
                pipeline.signal_plan,
                pipeline.trial_samples,
                hand_off if isinstance(hand_off, HandOff) else None,
            )
            write_files(draft / FIRMWARE_FOLDER, firmware)
        if isinstance(hand_off, HandOff):
            write_files(draft / VENDOR_FOLDER, hand_off.files)
        digests = {name: file_digest(path) for name, path in _files_in(draft).items()}
        manifest = manifest_of(pipeline, budgets, checks, digests)
        encoded = msgspec.json.format(msgspec.json.encode(manifest))
        (draft / MANIFEST).write_bytes(encoded + b"\n")
        sizes = {name: path.stat().st_size for name, path in _files_in(draft).items()}
        # Another compile may have finished meanwhile, so the folder is read again.
        edits = tuple(carry_over(folder, draft, _written_in(folder), fixed={PROGRAM}))
    build = hand_off.build if isinstance(hand_off, HandOff) else None
    return Compilation(
        quantization, budgets, checks, manifest.notices + edits, folder, sizes, build
    )


def check_unwritten(pipeline: Pipeline) -> tuple[Budgets, tuple[Check, ...]]:
    """What compiling would find, without a bundle."""
    return _make_and_check(pipeline)[2:]


def _make_and_check(
    pipeline: Pipeline,
) -> tuple[GeneratedC | NoC, HandOff | NoHandOff | None, Budgets, tuple[Check, ...]]:
    with _stage(pipeline, Stage.GENERATE):
        code = pipeline.code()
    with _stage(pipeline, Stage.HAND_OFF):
        hand_off = pipeline.hand_off
    with _stage(pipeline, Stage.CHECK) as tick:
        budgets = budgets_of(pipeline, code)
        return code, hand_off, budgets, tuple(_checks(pipeline, code, hand_off, budgets, tick))


@contextmanager
def _stage(pipeline: Pipeline, stage: Stage) -> Iterator[Tick]:
    def tick(share: float) -> None:
        pipeline.report(Step(stage, share))

    tick(0.0)
    yield tick
    tick(1.0)


def _checks(
    pipeline: Pipeline,
    code: GeneratedC | NoC,
    hand_off: HandOff | NoHandOff | None,
    budgets: Budgets,
    tick: Tick,
) -> Iterator[Check]:
    target = pipeline.project.chip
    yield check_placement(pipeline.inspection)
    yield from check_pairing(target, pipeline.project.settings)
    yield from check_weights(pipeline.tuning)
    yield pipeline.accuracy_check
    yield check_c(code, target)
    if hand_off:
        handover = pipeline.handover
        macs = sum(node.macs for node in pipeline.inspection.nodes)
        samples = affordable(pipeline.trial_samples, macs)
        yield check_handed_over(hand_off, handover, samples, lambda share: tick(0.5 + 0.2 * share))
        if isinstance(hand_off, HandOff):
            yield from map(check_of, hand_off.findings)
        if isinstance(hand_off, HandOff) and target.vendor.emulator:
            yield check_vendor_emulator(
                target, hand_off, handover.program, samples, lambda share: tick(0.7 + 0.25 * share)
            )
    yield from check_memory(budgets.memory, target)
    yield check_latency(budgets.latency, target)


def require_room(project: Project, folder: Path) -> Digests:
    """To be asked before the long work. Gives the files of any bundle that is there now."""
    spare_inputs(project, folder, is_folder=True)
    with at_rest(folder):
        written = _written_in(folder)
        _spare_sources(project, {folder / name for name in written})
        require_replaceable(folder, written)
    return written


def _written_in(folder: Path) -> Digests:
    """Any folder with content that is no bundle is refused."""
    with file_access("write", folder):
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return {}
    try:
        return read_manifest(folder).files | {MANIFEST: file_digest(folder / MANIFEST)}
    except InputError as error:
        raise InputError(f"{error} It was left as it is; choose a new or empty folder.") from error


def _spare_sources(project: Project, replaced: set[Path]) -> None:
    """A hand-off model and its data can be opened like any others, and must then stay."""
    for source in filter(None, (project.model, project.calibration, project.evaluation)):
        place = source.resolve()
        if any(path.is_relative_to(place) for path in replaced):
            raise InputError(
                f"Writing this bundle would change {source}, which the project reads. "
                "Choose another folder."
            )


def _files_in(folder: Path) -> dict[str, Path]:
    paths = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda path: path.parts)
    return {path.relative_to(folder).as_posix(): path for path in paths}
