"""What Monitor asks of its workers. As with compiler jobs, onnx is imported only there."""

from contextlib import closing
from pathlib import Path
from typing import NoReturn

from npu_workbench.data.state import fixed_values
from npu_workbench.live.ports import SerialPort, list_ports
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Past
from npu_workbench.live.scope.tables import write_csv
from npu_workbench.live.takes import save_stretch
from npu_workbench.project.monitor import Plot
from npu_workbench.project.project import NO_MODEL, Project
from npu_workbench.workers.worker import Line, Report


def stream(project: Project, line: Line) -> NoReturn:
    """Takes and reports what live/orders.py lists, and Steps while the program is made."""
    from npu_workbench.live.acquisition import Acquisition

    acquisition = Acquisition(project, line)
    with closing(acquisition.source):
        acquisition.run()


def find_ports(_: Report) -> list[SerialPort]:
    return list_ports()


def export_csv(plot: Plot, frame: Frame, path: Path, _: Report) -> Path:
    write_csv(plot, frame, path)
    return path


def label_stretch(
    project: Project, stretch: Past, label: str, folder: Path, report: Report
) -> list[Path]:
    from npu_workbench.compiler.pipeline import Pipeline

    inputs = () if project.model == NO_MODEL else Pipeline(project, report).network.inputs
    fixed = fixed_values(project.preprocessing, inputs)
    return save_stretch(stretch, [p for p in inputs if p.name not in fixed], label, folder)
