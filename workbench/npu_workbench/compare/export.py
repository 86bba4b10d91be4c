"""A comparison for scripts and spreadsheets."""

from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path
from typing import Any

from npu_workbench.base.spreadsheet import Field, save_table, table_text
from npu_workbench.compare.changes import NodeChange
from npu_workbench.compare.measures import FIGURES, Measure
from npu_workbench.compare.table import Comparison, Row


def comparison_record(
    comparison: Comparison, changes: Sequence[NodeChange] | None
) -> dict[str, Any]:
    return {
        "passes": all(row.passes for row in comparison.rows),
        "runs": list(map(_run, comparison.rows)),
        "caveats": comparison.caveats,
        "changes": changes,
    }


def comparison_csv(comparison: Comparison, delimiter: str = ",") -> str:
    rows = comparison.rows
    keys = dict.fromkeys((*comparison.columns, *comparison.metrics))
    fields = (
        Field("Run", lambda i: rows[i].number),
        Field("Name", lambda i: rows[i].name),
        Field("Model", lambda i: rows[i].contender.project.model.name),
        Field("Target", lambda i: rows[i].contender.target),
        *(field for key in FIGURES if key in keys for field in _figure_fields(rows, key)),
        Field("Result", lambda i: rows[i].result),
        Field("Why", lambda i: " ".join(rows[i].complaints)),
    )
    return table_text(fields, range(len(rows)), delimiter)


def save_csv(comparison: Comparison, path: Path) -> None:
    save_table(comparison_csv(comparison), path)


def _figure_fields(rows: Sequence[Row], key: str) -> Iterator[Field]:
    quantity, readings = FIGURES[key], [row.readings[key] for row in rows]
    unit = f" ({quantity.unit})" if quantity.unit else ""
    yield Field(quantity.title + unit, lambda i: readings[i].value)
    yield Field(
        f"{quantity.title} basis",
        lambda i: readings[i].basis + ", some layers left out" * readings[i].is_partial,
    )


def _run(row: Row) -> dict[str, Any]:
    project, outcome = row.contender.project, row.outcome
    refused = row.contender.variant.settings if row.contender.refusal else {}
    return {
        "number": row.number,
        "name": row.name,
        "model": str(project.model),
        "target": row.contender.target,
        "settings": project.settings | refused,
        "result": row.result,
        "passes": row.passes,
        "problems": outcome.problems if outcome else [],
        "notices": outcome.notices if outcome else [],
        "figures": {key: _figure(key, reading) for key, reading in row.readings.items()},
        "limits": row.judgements,
    }


def _figure(key: str, reading: Measure) -> dict[str, Any]:
    value = reading.value
    return {
        "value": value if value is not None and isfinite(value) else None,
        "unit": FIGURES[key].unit,
        "text": reading.text,
        "basis": reading.basis or None,
        "interval": reading.interval,
        "is_partial": reading.is_partial,
        "detail": reading.detail,
    }
