"""targets and versions: the chips, their settings, and the tools that go with them."""

from collections.abc import Sequence

import click

from npu_workbench.api.models import inspect
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.cli.console import echo_table
from npu_workbench.cli.source import Request, takes_source
from npu_workbench.settings.options import setting_text
from npu_workbench.targets.catalog import TARGETS, target_named
from npu_workbench.targets.target import Target
from npu_workbench.targets.vendor.toolchain import Finding, Toolchain, ToolchainReview


@click.command()
@click.argument("name", required=False)
def targets(name: str | None) -> None:
    """List the targets, or the settings of one."""
    if name is None:
        rows = [(t.name, t.title, t.device.accelerator, ", ".join(t.aliases)) for t in TARGETS]
        echo_table([("Target", "Chip", "Accelerator", "Also known as"), *rows])
        return
    target = target_named(name)
    click.echo(f"{target.title}. {target.numerics.basis}")
    for option in target.options:
        default = setting_text(option.of({})) or "none"
        text = f"{option.help} Takes {option.accepted}. Default: {default}."
        click.echo(f"\n{option.key}")
        click.echo(click.wrap_text(text, initial_indent="    ", subsequent_indent="    "))


@click.command()
@takes_source(required=False)
@click.option("--tools", metavar="TAG", help="The tools' release. Default: the newest validated.")
@click.option("--sdk", metavar="VERSION", help="The SDK on the board.")
def versions(request: Request, tools: str | None, sdk: str | None) -> None:
    """Check the tools against the board's SDK, and a SOURCE against the tools."""
    given = {key: value for key, value in {"tools": tools, "sdk": sdk}.items() if value}
    if request.source is not None:
        target, review = _review_with_model(request, given)
    elif request.target is not None:
        target = target_named(request.target)
        if request.settings:
            raise InputError("--set needs a SOURCE. Without one, use --tools and --sdk.")
        review = _toolchain(target).review(given, None)
    else:
        raise InputError("Name the chip with --target, or give a project.")
    _echo(target, review)
    if not review.passes:
        raise click.exceptions.Exit(1)


def _review_with_model(request: Request, given: dict[str, str]) -> tuple[Target, ToolchainReview]:
    project = request.project()
    toolchain = _toolchain(project.chip)
    project = project.with_settings(given)
    return project.chip, toolchain.review(project.settings, inspect(project, silent).facts)


def _toolchain(target: Target) -> Toolchain:
    if target.vendor.toolchain is None:
        others = ", ".join(each.name for each in TARGETS if each.vendor.toolchain)
        raise InputError(f"{target.name} has no table of versions. These have: {others}.")
    return target.vendor.toolchain


def _echo(target: Target, review: ToolchainReview) -> None:
    sdk = f", SDK {review.sdk}" if review.sdk else ""
    click.echo(f"{target.title}, tools {review.tools}{sdk}: {review.pairing.standing}")
    click.echo(review.pairing.explanation)
    _echo_findings("Runtime versions", review.runtimes)
    _echo_findings("Model", review.model_checks, passed="ok", failed="fails")
    _echo_findings("Loading the artifacts", review.loaders, passed="yes", failed="no")
    click.echo("\n".join(("", *review.notes, f"Source: {review.source}")))


def _echo_findings(
    title: str, findings: Sequence[Finding], passed: str = "", failed: str = ""
) -> None:
    marks = {True: passed, False: failed, None: ""}
    if findings:
        click.echo(f"\n{title}")
        echo_table([("", each.subject, marks[each.passes], each.text) for each in findings])
