"""The project beside its variants."""

from collections.abc import Iterator, Sequence

from npu_workbench.compare import table
from npu_workbench.compare.measures import FIGURES, axis_unit
from npu_workbench.compare.table import Comparison
from npu_workbench.report.blocks import (
    Badge,
    Block,
    Number,
    Paragraph,
    Point,
    Points,
    Row,
    Table,
    Tone,
)
from npu_workbench.tasks.metrics import TITLES

_PLACEMENT = ("offload", "subgraphs", "fallbacks")


def runs(comparison: Comparison) -> Iterator[Block]:
    if len(comparison.rows) < 2:
        return
    yield Paragraph(" ".join(("Run 1 is the subject of this report.", *comparison.caveats)))
    yield Table("Runs", "", ("Run", "Result", "Why"), tuple(map(_result, comparison.rows)))
    accuracy = [key for key in comparison.columns if key in comparison.metrics]
    placement = [key for key in comparison.columns if key in _PLACEMENT]
    costs = [key for key in comparison.columns if key not in (*TITLES, *_PLACEMENT)]
    for title, keys in (("Placement", placement), ("Accuracy", accuracy), ("Cost", costs)):
        if any(map(comparison.basis, keys)):
            yield _figures(comparison, title, keys)
    yield from _trade_off(comparison)


def _name(run: table.Row) -> str:
    return f"{run.number} · {run.name}"


def _result(run: table.Row) -> Row:
    badge = Badge(run.result.capitalize(), Tone.GOOD if run.passes else Tone.BAD)
    return _name(run), badge, " ".join(run.complaints)


def _figures(comparison: Comparison, title: str, keys: Sequence[str]) -> Table:
    def number(run: table.Row, key: str) -> Number:
        value, unit = run.readings[key].value, FIGURES[key].unit
        factor = 1e-3 if unit == "ms" else 1e-2 if key == "offload" else 1
        return Number(comparison.cell(run, key), None if value is None else factor * value)

    rows: list[Row] = [(_name(r), *(number(r, key) for key in keys)) for r in comparison.rows]
    basis = "; ".join(dict.fromkeys(filter(None, map(comparison.basis, keys))))
    return Table(title, basis, ("Run", *(FIGURES[key].title for key in keys)), tuple(rows))


def _trade_off(comparison: Comparison) -> Iterator[Points]:
    """By the first metric in which the runs differ."""
    for metric in comparison.metrics:
        cost = comparison.telling_cost
        known = comparison.points(metric, cost)
        if len({y for _, y in known.values()}) < 2:
            continue
        multiple, unit = axis_unit(cost, max(x for x, _ in known.values()))
        points = []
        for number, (x, y) in known.items():
            run = comparison.rows[number - 1]
            name = f"{number}{' (at least)' * run.readings[cost].is_partial}"
            points.append(Point(name, x / multiple, y, Tone.GOOD if run.passes else Tone.BAD))
        merit = FIGURES[metric]
        yield Points(
            "Accuracy against cost",
            f"{comparison.basis(metric)}; {comparison.basis(cost)}",
            f"{FIGURES[cost].title} ({unit})",
            f"{merit.title} ({merit.unit})" if merit.unit else merit.title,
            tuple(points),
        )
        return
