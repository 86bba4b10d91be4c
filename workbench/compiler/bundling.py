"""The last stage: write a pipeline's results as a bundle."""

from importlib.metadata import version
from pathlib import Path

import msgspec

from npu_workbench import __version__
from npu_workbench.archive import save_record
from npu_workbench.compiler import bundle
from npu_workbench.compiler.compilation import Compilation
from npu_workbench.compiler.folder import recover_folder, replacing_folder
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Stage, Step
from npu_workbench.errors import InputError, file_access
from npu_workbench.program.program import Program


def compile_bundle(pipeline: Pipeline, folder: Path) -> Compilation:
    folder = folder.resolve()
    replaceable = _replaceable_files(folder)
    quantization = pipeline.quantization
    pipeline.report(Step(Stage.BUNDLE, 0.0))
    with replacing_folder(folder, replaceable) as draft:
        save_record(draft / bundle.PROGRAM, pipeline.program)
        digests = {name: bundle.file_digest(path) for name, path in _files_in(draft).items()}
        manifest = msgspec.json.format(msgspec.json.encode(_manifest(pipeline, digests)))
        (draft / bundle.MANIFEST).write_bytes(manifest + b"\n")
        sizes = {name: path.stat().st_size for name, path in _files_in(draft).items()}
    pipeline.report(Step(Stage.BUNDLE, 1.0))
    return Compilation(quantization, folder, sizes)


def _replaceable_files(folder: Path) -> set[str]:
    """The files of the bundle that is there now. Any other folder with content is refused."""
    with file_access("write", folder):
        recover_folder(folder)
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return set()
    try:
        return {bundle.MANIFEST, *bundle.read_manifest(folder).files}
    except InputError as error:
        raise InputError(f"{error} It was left as it is; choose a new or empty folder.") from error


def _files_in(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _manifest(pipeline: Pipeline, digests: dict[str, str]) -> bundle.Manifest:
    project, program, inspection = pipeline.project, pipeline.program, pipeline.inspection
    accuracy = pipeline.quantization.accuracy
    nodes = zip(inspection.nodes, inspection.verdicts, strict=True)
    data = None if pipeline.is_prequantized else project.calibration
    return bundle.Manifest(
        format=bundle.FORMAT,
        versions={"npu-workbench": __version__} | {n: version(n) for n in ("onnx", "onnxruntime")},
        model=bundle.Origin(project.model.name, pipeline.prepared.model.digest),
        calibration=bundle.Origin(data.name, pipeline.calibration.digest) if data else None,
        target=project.target,
        settings=project.effective_settings,
        inputs=tuple(_port(program, name) for name in program.inputs),
        outputs=tuple(_port(program, name) for name in program.outputs),
        placement=bundle.PlacementSummary(
            "predicted",
            inspection.subgraphs,
            tuple(bundle.PlacedNode(n.label, n.op_type, verdict.placement) for n, verdict in nodes),
        ),
        accuracy=bundle.AccuracySummary(
            "emulated", accuracy.samples, accuracy.is_held_out, accuracy.metrics
        )
        if accuracy
        else None,
        notices=inspection.notices + pipeline.quantization.notices,
        budgets={"weight_bytes": program.weight_bytes},
        files=digests,
    )


def _port(program: Program, name: str) -> bundle.Port:
    buffer, inside = program.buffers[name], program.integer_form(name)
    return bundle.Port(name, buffer.dtype, buffer.shape, inside.encoding if inside else None)
