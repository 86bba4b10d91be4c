"""check and fix: where each node runs and why, and the rewrites that help."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from npu_workbench.api.models import export_model, fix_all, inspect, offer_fixes
from npu_workbench.base.progress import silent
from npu_workbench.base.wording import percent_text
from npu_workbench.cli.console import echo_table, notify, stage_progress
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.compiler.fixes.results import Fixing, FixOffer
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement, Reason
from npu_workbench.settings.advice import refuse
from npu_workbench.settings.common import FIXES


@click.command()
@takes_source()
@click.option("--json", "as_json", is_flag=True, help="Print every node's verdict as JSON.")
def check(request: Request, as_json: bool) -> None:
    """Say where each node runs, and why."""
    project = request.project()
    refuse(project.conflicts)
    inspection = inspect(project, silent)
    offers = offer_fixes(project, silent)
    notify(*inspection.notices)
    if as_json:
        click.echo(json.dumps(_as_json(inspection, offers, project.target), indent=2))
    else:
        _echo_reasons(inspection)
        _echo_offers(inspection, offers)
        click.echo(f"{project.model.name} on {project.chip.title} ({inspection.basis})")
        echo_table(placement_summary(inspection))
    if inspection.count(Placement.BLOCKED):
        raise click.exceptions.Exit(1)


def placement_summary(inspection: Inspection) -> list[tuple[str, str]]:
    counts = [f"{inspection.count(each)} {each}" for each in Placement if inspection.count(each)]
    return [
        ("Nodes", ", ".join(counts)),
        ("Subgraphs", str(inspection.subgraphs)),
        ("MACs offloaded", percent_text(inspection.offloaded_share)),
    ]


def _echo_reasons(inspection: Inspection) -> None:
    """Nodes that share a reason are listed together under it."""
    groups: dict[tuple[str, Reason], list[str]] = {}
    for node, verdict in zip(inspection.nodes, inspection.verdicts, strict=True):
        heading = verdict.placement + (", uncertain" if verdict.uncertain else "")
        keys = [(heading, reason) for reason in verdict.reasons]
        for key in keys + [("warning", warning) for warning in verdict.warnings]:
            groups.setdefault(key, []).append(f"{node.op_type} '{node.label}'")
    for (heading, reason), names in groups.items():
        click.echo("\n".join(f"{heading}: {name}" for name in names))
        click.echo(f"    {reason.message} [{reason.rule}]")
        click.echo(f"    Remedy: {reason.remedy}\n    Source: {reason.source}\n")


def _echo_offers(inspection: Inspection, offers: Sequence[FixOffer]) -> None:
    for offer in offers:
        node = inspection.nodes[offer.origins[0]]
        label = "fix" if offer.is_exact else "inexact fix"
        click.echo(f"{label}: {node.op_type} '{node.label}': {offer.title}")
        if not offer.is_exact:
            click.echo(f"    Only applied if the setting 'fixes' lists {','.join(offer.entries)}")
    if any(offer.is_exact for offer in offers):
        click.echo("    The 'fix' command applies every exact fix.")
    if offers:
        click.echo()


def _as_json(inspection: Inspection, offers: Sequence[FixOffer], target: str) -> dict[str, Any]:
    return {
        "target": target,
        "basis": inspection.basis,
        "subgraphs": inspection.subgraphs,
        "offloaded_mac_share": inspection.offloaded_share,
        "notices": inspection.notices,
        "opset": inspection.opset,
        "ir_version": inspection.ir_version,
        "fixes": [
            {
                "nodes": offer.origins,
                "title": offer.title,
                "exact": offer.is_exact,
                "entries": offer.entries,
            }
            for offer in offers
        ],
        "nodes": [
            {
                "name": node.name,
                "op_type": node.op_type,
                "outputs": [tensor.name for tensor in node.outputs],
                "placement": verdict.placement,
                "subgraph": verdict.subgraph,
                "uncertain": verdict.uncertain,
                "reasons": [_reason_json(reason) for reason in verdict.reasons],
                "warnings": [_reason_json(warning) for warning in verdict.warnings],
            }
            for node, verdict in zip(inspection.nodes, inspection.verdicts, strict=True)
        ],
    }


def _reason_json(reason: Reason) -> dict[str, str]:
    return {
        "rule": reason.rule,
        "message": reason.message,
        "source": str(reason.source),
        "remedy": reason.remedy,
    }


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="FIXED.onnx", help="A new file.")
def fix(request: Request, output: Path) -> None:
    """Apply every exact fix that helps, and write the model."""
    project = request.project()
    with stage_progress() as report:
        before = inspect(project, report)
        project = project.with_settings({FIXES.key: fix_all(project, report).setting})
        fixing = export_model(project, output, report)
        after = inspect(project, report)
    notify(*after.notices)
    _echo_checks(fixing, after)
    click.echo(f"\nWrote {output}\n\nPlacement on {project.chip.title} ({after.basis})")
    rows = zip(placement_summary(before), placement_summary(after), strict=True)
    echo_table([("", "Before", "After"), *((*old, new) for old, (_, new) in rows)])
    if after.count(Placement.BLOCKED):
        raise click.exceptions.Exit(1)


def _echo_checks(fixing: Fixing, inspection: Inspection) -> None:
    if not fixing.checks:
        click.echo("There is no exact fix that helps.")
        return
    rows = [("Node", "Fix", "Largest difference")]
    for check in fixing.checks:
        node = inspection.nodes[check.fix.origins[0]]
        title = check.fix.title + ("" if check.fix.is_exact else " (inexact)")
        rows.append((f"{node.op_type} '{node.label}'", title, f"{check.difference:.2g}"))
    echo_table(rows)
    click.echo(fixing.summary)
