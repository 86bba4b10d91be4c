"""check and fix: where each node runs and why, and the rewrites that help."""

from pathlib import Path
from typing import Any

import click

from npu_workbench.api import scripting
from npu_workbench.api.results import CheckResult
from npu_workbench.cli.console import conclude
from npu_workbench.cli.source import PATH, Request, takes_source


@click.command()
@takes_source()
@click.option("--json", "as_json", is_flag=True, help="Print every node's verdict as JSON.")
def check(request: Request, as_json: bool) -> None:
    """Say where each node runs, and why."""
    result = scripting.check(request.project())
    conclude(result, _record(result) if as_json else None)


def _record(result: CheckResult) -> dict[str, Any]:
    inspection = result.inspection
    return {
        "target": result.project.target,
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
                "recommended": offer.is_recommended,
                "cost": offer.cost,
            }
            for offer in result.fixes
        ],
        "nodes": result.nodes,
    }


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="FIXED.onnx", help="A new file.")
def fix(request: Request, output: Path) -> None:
    """Apply every exact fix that helps, and write the model."""
    conclude(scripting.fix(request.project(), output))
