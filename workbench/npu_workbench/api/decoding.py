"""What a bundle's outputs mean: boxes, masks or classes."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from npu_workbench.api.arguments import Data, Place, Watcher, file_of, path_of, working
from npu_workbench.api.bundles import BundleRun, start_run
from npu_workbench.base.wording import counted
from npu_workbench.data.annotations import SEGMENTATION
from npu_workbench.data.outputs import write_outputs
from npu_workbench.project.inputs import spare
from npu_workbench.tasks.results import Result


def decode(
    bundle: Place,
    data: Data,
    *,
    engine: str = "emulator",
    settings: Mapping[str, object] | None = None,
    progress: Watcher | None = None,
) -> list[Result]:
    """A bundle's result for each sample: boxes or a mask on its photo, or its best classes."""
    with working(progress) as tell:
        folder, samples = path_of(bundle, "bundle"), file_of(data, "input")
        return list(_results(start_run(folder, samples, engine, settings or {}, None, tell)))


def write_run(run: BundleRun, output: Path) -> str:
    """In the form that the name asks for. Gives a few words on what was written."""
    from npu_workbench.compiler.bundle.decoded import write_coco, write_masks

    photos, count = run.samples.photos, len(run.samples)
    if output.suffix.lower() == ".json":
        write_coco(output, _results(run), run.data, photos, run.steps)
        return f"the boxes of {counted(count, 'picture')}, as COCO's results"
    if not output.suffix and run.steps.task == SEGMENTATION:
        spare([run.data], output, is_folder=True)
        write_masks(output, _results(run), run.data, photos)
        return counted(count, "mask")
    write_outputs(output, run.outputs)
    return f"{count:,} rows of {', '.join(run.bundle.program.outputs)}"


def _results(run: BundleRun) -> Iterator[Result]:
    from npu_workbench.compiler.bundle.decoded import decoded

    return decoded(run.folder, run.bundle.manifest, run.steps, run.samples, run.outputs)
