"""No output takes the place of an input, or joins the files that are read as one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from npu_workbench.base.errors import InputError
from npu_workbench.data.kinds import RANDOM, is_data_file
from npu_workbench.data.readers.labels import label_places
from npu_workbench.project.project import Project


def spare_inputs(project: Project, output: Path, is_folder: bool = False) -> None:
    spare(_inputs_of(project), output, is_folder)


def spare(inputs: Iterable[Path], output: Path, is_folder: bool = False) -> None:
    """A folder of results may hold data of any kind. A report beside the data does no harm."""
    place = output.resolve()  # Or else missing/../model.onnx would pass for a new file.
    for source in inputs:
        with suppress(OSError):  # One of the two does not exist.
            if place.samefile(source):
                raise InputError(f"{output.name} is an input, and is never written over.")
        if (is_folder or is_data_file(place)) and place.is_relative_to(source.resolve()):
            raise InputError(
                f"{output.name} would be read as data of {source.name} from then on. "
                "Choose a place outside it."
            )


def _inputs_of(project: Project) -> Iterator[Path]:
    yield from filter(None, (project.model, project.trained))
    yield from filter(Path.is_file, project.results)
    yield from filter(None, (variant.source for variant in project.variants))
    for data in (project.calibration, project.evaluation, project.stimulus.data):
        if data and data != RANDOM:
            yield from (data, *label_places(data, project.preprocessing))
