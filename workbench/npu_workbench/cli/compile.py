"""compile, train and run: write a bundle, and run one on samples."""

from pathlib import Path
from typing import Any

import click

from npu_workbench.api import accuracy, models, scripting
from npu_workbench.api.arguments import working
from npu_workbench.api.bundles import ENGINE_NAMES, start_run
from npu_workbench.api.decoding import write_run
from npu_workbench.cli.console import conclude, echo_table, notify
from npu_workbench.cli.source import PATH, Request, project_saver, settings_in, takes_source
from npu_workbench.data.kinds import data_path
from npu_workbench.project.file import SUFFIX
from npu_workbench.quantize.training.records import TrainingSettings

_USUAL = TrainingSettings()


@click.command("compile")
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="BUNDLE", help="A folder.")
def compile_command(request: Request, output: Path) -> None:
    """Quantize as the target does, and write a bundle with C and the vendor's hand-off.

    The exit status is 1 if a check fails. The bundle is written even so.
    """
    conclude(scripting.compile(request.project(), output))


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
    **changes: Any,
) -> None:
    """Fine-tune on the calibration data, starting from Refine, and compile the best epoch.

    It learns from the labels or, without any, from the float model. It needs PyTorch.
    """
    project, keep = request.project(), project_saver(save) if save else None
    models.require_room(project, output)
    project = scripting.train(project, labels, **changes)
    if keep:
        keep(project)
    if methods:
        with working() as report:
            table = accuracy.compare_methods(project, report)
        click.echo(f"Methods (emulated, {table.basis})")
        echo_table([table.headings, *table.rows])
        click.echo("\n".join([*table.gaps, ""]))
    conclude(scripting.compile(project, output))


@click.command()
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option("--input", "data", type=data_path, required=True, metavar="DATA", help="The samples.")
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.npz", help="The results.")
@click.option(
    "--engine",
    type=click.Choice(ENGINE_NAMES),
    default="emulator",
    show_default=True,
    help="c is generated anew from the program. vendor loads the bundle's binary into the "
    "vendor's own emulator, so use it only on a bundle that you trust.",
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A data setting.")
def run(folder: Path, data: Path, output: Path, engine: str, settings: tuple[str, ...]) -> None:
    """Run a bundle on samples. Writes one array per output, one sample a row.

    The data is preprocessed as the bundle's calibration data was. With -o OUT.json a detector
    writes COCO's results, and with -o FOLDER a segmenter writes PNG masks.
    """
    with working() as report:
        started = start_run(folder, data, engine, settings_in(settings), output, report)
        notify(*started.samples.notices)
        written = write_run(started, output)
    click.echo(f"Wrote {output}: {written} (emulated)")
