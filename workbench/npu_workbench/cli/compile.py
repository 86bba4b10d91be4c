"""compile, train and run: write a bundle, and run one on samples."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

import click
import msgspec
from msgspec.structs import asdict, replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.api import accuracy
from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.cli.accuracy import echo_accuracy
from npu_workbench.cli.check import placement_summary
from npu_workbench.cli.console import echo_table, notify, progress_bar, stage_progress
from npu_workbench.cli.source import PATH, Request, project_saver, settings_in, takes_source
from npu_workbench.compiler.bundle.manifest import MANIFEST, read_bundle
from npu_workbench.compiler.results import Budgets, Check, Status
from npu_workbench.data.kinds import data_path
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.readers.labels import label_places
from npu_workbench.engines.catalog import ENGINES, VENDOR_ENGINE, start_engine
from npu_workbench.engines.loop import ClosedLoop, state_wires
from npu_workbench.project.file import SUFFIX
from npu_workbench.project.inputs import spare
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import History, TrainingSettings

_USUAL = TrainingSettings()


@click.command("compile")
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="BUNDLE", help="A folder.")
def compile_command(request: Request, output: Path) -> None:
    """Quantize as the target does, and write a bundle with C and the vendor's hand-off.

    The exit status is 1 if a check fails. The bundle is written even so.
    """
    compile_and_tell(request.project(), output)


def compile_and_tell(project: Project, output: Path) -> None:
    from npu_workbench.compiler.bundle.writer import compile_bundle

    with stage_progress() as report:
        pipeline = pipeline_for(project, report)
        compilation = compile_bundle(pipeline, output)
    notify(*compilation.notices)
    click.echo(f"Wrote {output} for {project.chip.title}")
    click.echo(f"\nPlacement ({pipeline.inspection.basis})")
    echo_table(placement_summary(pipeline.inspection))
    if (tuning := compilation.quantization.tuning) and not tuning.stale:
        click.echo(f"\nFine-tuning (emulated)\n{tuning.history.summary}")
    if accuracy := compilation.quantization.accuracy:
        echo_accuracy(accuracy)
    _echo_budgets(compilation.budgets)
    echo_checks(compilation.checks)
    if compilation.count(Status.FAILED):
        raise click.exceptions.Exit(1)


def _echo_budgets(budgets: Budgets) -> None:
    memory, latency = budgets.memory, budgets.latency
    rows = [
        ("Constants", memory.unit.text(memory.flash.used)),
        ("RAM", memory.unit.text(memory.ram.used)),
        ("Latency", latency.text if latency else latency_text(None)),
    ]
    if latency and latency.cpu_seconds is not None:
        rows.append(("On the CPU alone", latency_text(latency.cpu_seconds)))
    click.echo("\nBudgets (estimated)")
    echo_table(rows)
    click.echo(memory.basis)


def echo_checks(checks: Sequence[Check]) -> None:
    click.echo("\nChecks")
    for check in checks:
        click.echo(f"{check.status:<11}{check.title}")
        click.echo(indent(check.detail, 11 * " "))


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
    from npu_workbench.compiler.bundle.writer import require_room

    if save and save.suffix.lower() != SUFFIX:
        raise InputError(f"--save takes a project file, which ends in {SUFFIX}, not '{save}'.")
    project, keep = request.project(), project_saver(save) if save else None
    require_room(project, output.resolve())  # Better refused now than after the training.
    project = replace(project, training=_amended(project.training, changes))
    with stage_progress() as show:

        def watch(update: Step | History) -> None:
            if isinstance(update, Step):
                show(update)

        project = accuracy.train(project, watch, labels)
        if keep:
            keep(project)
        table = accuracy.compare_methods(project, watch) if methods else None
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


@click.command()
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option("--input", "data", type=data_path, required=True, metavar="DATA", help="The samples.")
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.npz", help="The results.")
@click.option(
    "--engine",
    type=click.Choice([*ENGINES, VENDOR_ENGINE]),
    default="emulator",
    show_default=True,
    help="c is generated anew from the program. vendor loads the bundle's binary into the "
    "vendor's own emulator, so use it only on a bundle that you trust.",
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A data setting.")
def run(folder: Path, data: Path, output: Path, engine: str, settings: tuple[str, ...]) -> None:
    """Run a bundle on samples. Writes one array per output, one sample a row.

    The data is preprocessed as the bundle's calibration data was.
    """
    from npu_workbench.compiler.bundle.runner import preprocessing_for
    from npu_workbench.compiler.vendor.emulator import engine_of_bundle
    from npu_workbench.data.readers.files import read_samples

    bundle = read_bundle(folder)
    program = bundle.program
    steps = preprocessing_for(bundle, data, settings_in(settings))
    own_files = (folder / name for name in (MANIFEST, *bundle.manifest.files))
    spare([data, *label_places(data, steps), *own_files], output)
    wires = state_wires(steps, program.input_buffers, program.outputs)
    samples = read_samples(data, program.input_buffers, steps, is_labelled=False)
    notify(*samples.notices)
    if engine == VENDOR_ENGINE:
        started = engine_of_bundle(folder, bundle.manifest)
    else:
        started = start_engine(engine, program)
    with progress_bar() as show:
        ran = ClosedLoop(started, program.input_buffers, wires).run(
            samples, lambda done: show("Run", done)
        )
        write_outputs(output, (outputs for _, outputs in ran))
    click.echo(f"Wrote {output}: {len(samples):,} rows of {', '.join(program.outputs)} (emulated)")
