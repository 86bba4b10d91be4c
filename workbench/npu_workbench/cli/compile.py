"""compile: quantize, check, and write a bundle."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

import click

from npu_workbench.analysis.latency import latency_text
from npu_workbench.cli.accuracy import echo_accuracy
from npu_workbench.cli.check import placement_summary
from npu_workbench.cli.console import echo_table, notify, stage_progress
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.compiler.compilation import Budgets, Check, Status
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.project.project import Project


@click.command("compile")
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="BUNDLE", help="A folder.")
def compile_command(request: Request, output: Path) -> None:
    """Quantize as the target does, and write a bundle with C and the vendor's hand-off.

    The exit status is 1 if a check fails. The bundle is written even so.
    """
    compile_and_tell(request.project(), output)


def compile_and_tell(project: Project, output: Path) -> None:
    from npu_workbench.compiler.bundling import compile_bundle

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
