"""train: fine-tune with the target's arithmetic in the loop, and write a bundle."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import asdict, replace

from npu_workbench.cli.compile import compile_and_tell
from npu_workbench.cli.console import echo_table, stage_progress
from npu_workbench.cli.source import PATH, Request, project_saver, takes_source
from npu_workbench.compiler import training
from npu_workbench.compiler.results import Step
from npu_workbench.errors import InputError
from npu_workbench.project.file import SUFFIX
from npu_workbench.quantize.training.records import History, TrainingSettings

_USUAL = TrainingSettings()


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="BUNDLE", help="A folder.")
@click.option("--labels", type=PATH, metavar="FILE", help="If the data holds none of its own.")
@click.option("--epochs", type=int, help=f"[default: {_USUAL.epochs}]")
@click.option("--learning-rate", type=float, help=f"[default: {_USUAL.learning_rate}]")
@click.option("--seed", type=int, help=f"[default: {_USUAL.seed}]")
@click.option("--validation", type=float, help=f"Share held out. [default: {_USUAL.validation}]")
@click.option("--save", type=PATH, metavar=f"OUT{SUFFIX}", help="Keep the weights in a project.")
@click.option("--methods", is_flag=True, help="Compare with the other methods, and with a CPU.")
def train(
    request: Request,
    output: Path,
    labels: Path | None,
    save: Path | None,
    methods: bool,
    **changes: float | None,
) -> None:
    """Fine-tune on the calibration data, starting from Refine, and compile the best epoch.

    It learns from the labels or, without any, from the float model. It needs PyTorch.
    """
    from npu_workbench.compiler.bundling import require_room

    if save and save.suffix.lower() != SUFFIX:
        raise InputError(f"--save takes a project file, which ends in {SUFFIX}, not '{save}'.")
    project, keep = request.project(), project_saver(save) if save else None
    require_room(project, output.resolve())  # Better refused now than after the training.
    project = replace(project, training=_amended(project.training, changes))
    with stage_progress() as show:

        def watch(update: Step | History) -> None:
            if isinstance(update, Step):
                show(update)

        project = training.train(project, watch, labels)
        if keep:
            keep(project)
        table = training.compare_methods(project, watch) if methods else None
    if table:
        click.echo(f"Methods (emulated, {table.basis})")
        echo_table([table.headings, *table.rows])
        click.echo("\n".join([*table.gaps, ""]))
    compile_and_tell(project, output)


def _amended(settings: TrainingSettings, changes: dict[str, float | None]) -> TrainingSettings:
    for name, value in changes.items():
        if value is not None:
            try:
                settings = msgspec.convert(asdict(settings) | {name: value}, TrainingSettings)
            except msgspec.ValidationError as error:
                cause = str(error).partition(" - at")[0].replace("`", "")
                raise InputError(
                    f"--{name.replace('_', '-')} cannot be {value}. {cause}."
                ) from error
    return settings
