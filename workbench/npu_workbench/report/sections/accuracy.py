"""What quantizing costs, and which layers are to blame."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from npu_workbench.analysis.sensitivity.errors import sqnr_of, sqnr_text
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.culprits import cause_text, finding
from npu_workbench.report.blocks import (
    Bar,
    Bars,
    Block,
    Number,
    Paragraph,
    Row,
    SampleFigure,
    Scatter,
    Table,
)
from npu_workbench.report.findings import Findings
from npu_workbench.report.sections.quantization import NO_DATA
from npu_workbench.tasks.confusion import Confusion
from npu_workbench.tasks.metrics import ClassScore, ClassScores, Metric
from npu_workbench.tasks.results import Curve, SampleResults

MOST_LAYERS = 10
_MOST_POINTS, _MOST_CLASSES, _MOST_SAMPLES = 800, 12, 3


def metrics(findings: Findings) -> Iterator[Block]:
    if (accuracy := findings.accuracy) is None:
        cause = (
            "The project has no data to score the model on" if findings.quantization else NO_DATA
        )
        yield Paragraph(f"{cause} and its accuracy is not known.")
        return
    yield metrics_table(f"On {accuracy.basis}", "emulated", accuracy.metrics)
    yield Paragraph(findings.project.chip.numerics.basis, is_aside=True)
    if accuracy.confusion:
        yield _confusion(accuracy.confusion)
    if accuracy.by_class:
        yield _by_class(accuracy.by_class)
    if worst := _worth_showing(accuracy.worst):
        yield SampleFigure("The samples that change most", "emulated", worst, accuracy.classes)
    points = accuracy.scatter[np.isfinite(accuracy.scatter).all(axis=1)]
    if len(points):
        spread = points[:: -(-len(points) // _MOST_POINTS)].tolist()
        title = "Values of the first output"
        yield Scatter(title, "emulated", "Float", "Quantized", tuple(map(tuple, spread)))


def metrics_table(title: str, basis: str, metrics: Sequence[Metric]) -> Table:
    rows = tuple(
        (
            metric.name,
            Number(metric.float_text or "–", metric.float_model),
            Number(metric.quantized_text, metric.quantized),
            Number(metric.interval_text or "–"),
        )
        for metric in metrics
    )
    return Table(title, basis, ("Metric", "Float", "Quantized", "95 % interval"), rows)


def _worth_showing(worst: Sequence[SampleResults]) -> tuple[SampleResults, ...]:
    """A lone value shows better among all the others, in the scatter plot."""
    shown = (s for s in worst if not (isinstance(s.in_float, Curve) and s.in_float.values.size < 2))
    return tuple(islice(shown, _MOST_SAMPLES))


def _by_class(scores: ClassScores) -> Table:
    def row(score: ClassScore) -> Row:
        count, in_float, quantized = score.texts
        return (
            score.name,
            Number(count, score.count),
            Number(in_float, score.float_model),
            Number(quantized, score.quantized, score.quantized / 100),
        )

    title = f"{scores.metric} by class, the greatest loss first"
    head, rows = ("Class", scores.counted, "Float", "Quantized"), tuple(map(row, scores.classes))
    return Table(title, "emulated", head, rows, _MOST_CLASSES).without_blank_columns()


def _confusion(confusion: Confusion) -> Table:
    """A row for each class, since a matrix of long names does not fit a page."""
    names, counts, in_float = confusion.classes, confusion.quantized, confusion.float_model

    def row(index: int) -> Row:
        total, wrong = int(counts[index].sum()), counts[index].copy()
        wrong[index] = 0
        right = int(counts[index, index]) / total
        before = 1.0 if in_float is None else int(in_float[index, index]) / total
        return (
            names[index],
            Number(f"{total:,}", total),
            *(() if in_float is None else (Number(percent_text(before), before),)),
            Number(percent_text(right), right, right),
            f"{names[wrong.argmax()]} ({wrong.max():,})" if wrong.any() else "–",
        )

    present = [n for n, name in enumerate(names) if counts[n].any() and name != "others"]
    present.sort(key=lambda index: counts[index, index] / counts[index].sum())
    figures = ("Agreement",) if in_float is None else ("Right in float", "Right when quantized")
    head = ("Class", "Samples", *figures, "Most often taken for")
    rows = tuple(map(row, present))
    return Table("By class, the worst first", "emulated", head, rows, _MOST_CLASSES)


def layers(findings: Findings) -> Iterator[Block]:
    if (errors := findings.errors) is None:
        cause = "The model came quantized" if findings.quantization else NO_DATA
        yield Paragraph(f"{cause} and no layer can be compared with float.")
        return
    ranked, blame = errors.ranked(), errors.blame()
    if not ranked:
        yield Paragraph(f"No layer's error reaches the output (emulated, {errors.basis}).")
        return
    yield Paragraph(
        f"Each layer is rounded alone, on {errors.basis}, to find its share of the error at the "
        f"outputs. By cause: {cause_text(errors)}."
    )
    bars = tuple(
        Bar(each.label, 100 * blame[each.name], each.cause)
        for each in errors.layers
        if each.at_output
    )
    title = "Share of the error, by main cause"
    yield Bars(title, "emulated", "Layer, in running order", "Share (%)", bars)
    rows = tuple(
        (
            layer.label,
            Number(percent_text(blame[layer.name]), blame[layer.name], blame[layer.name]),
            Number(sqnr_text(layer.local), sqnr_of(layer.local)),
            Number(sqnr_text(layer.accumulated), sqnr_of(layer.accumulated)),
            finding(layer),
        )
        for layer in ranked
    )
    head = ("Layer", "Share", "Own SQNR", "SQNR so far", "Main cause")
    yield Table("The layers that add most", "emulated", head, rows, MOST_LAYERS)
