"""The ways to colour a diagram. A new one is a function and a line in COLOURINGS."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import LayerLatency, latency_text
from npu_workbench.base.wording import count_text, percent_text
from npu_workbench.diagram.diagram import Box, Diagram
from npu_workbench.placement.verdicts import Placement
from npu_workbench.quantize.scheme import WIDE_BITS
from npu_workbench_ui import theme
from npu_workbench_ui.compare.shading import changes_shading
from npu_workbench_ui.graph.drawing.measured import time_shading, verdict_shading
from npu_workbench_ui.graph.drawing.shading import (
    Shade,
    Shading,
    time_share_shading,
    unknown_shading,
)
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import PLACEMENT_MARKS, Mark

_NOT_QUANTIZED = "Not known until the model is quantized"


@dataclass(frozen=True)
class Colouring:
    title: str
    shading: Callable[[Session, Diagram], Shading]


def _by_placement(session: Session, _: Diagram) -> Shading:
    inspection = session.inspection.result
    return placement_shading(inspection.basis if inspection else "")


def placement_shading(basis: str) -> Shading:
    strengths = {Placement.ACCELERATOR: 0.24, Placement.SOFTWARE: 0.55}
    shades = tuple(
        Shade(PLACEMENT_MARKS[each], 1.0 if each.is_refusal else strengths.get(each, 0.1))
        for each in Placement
    )
    levels: dict[Placement | None, int] = {each: each.severity for each in Placement}
    caption = f"Placement ({basis})" if basis else "Placement"
    return Shading(caption, shades, lambda box: levels[box.placement])


def _by_precision(_: Session, __: Diagram) -> Shading:
    shades = (
        Shade(Mark(theme.GREY, "○", "Does not run"), 0.1),
        Shade(Mark(theme.SKY, "●", "8 bits"), 0.3),
        Shade(Mark(theme.GREEN, "▼", "Weights under 8 bits"), 0.5),
        Shade(Mark(theme.PURPLE, "◇", "Float, or as stored"), 0.5),
        Shade(Mark(theme.BLUE, "■", "16 bits"), 1.0),
    )

    def level(box: Box) -> int:
        if box.placement in (Placement.FOLDED, Placement.CUT):
            return 0
        if box.output_bits is None:
            return 3
        if WIDE_BITS in (box.weight_bits, box.output_bits):
            return 4
        return 2 if box.weight_bits and box.weight_bits < 8 else 1

    return Shading("Precision", shades, level, lambda b: bits_text(b.weight_bits, b.output_bits))


def bits_text(weight_bits: int | None, output_bits: int | None) -> str:
    """As W8A16: the widths of weights and activations."""
    return (f"W{weight_bits}" if weight_bits else "") + (f"A{output_bits}" if output_bits else "")


def _by_macs(_: Session, diagram: Diagram) -> Shading:
    total = sum(box.macs for box in diagram.boxes)
    steps = [share * total for share in (0.01, 0.03, 0.1)]
    shades = (
        Shade(Mark(theme.GREY, "○", "None"), 0.1),
        Shade(Mark(theme.BLUE, "◔", "Under 1 %"), 0.16),
        Shade(Mark(theme.BLUE, "◑", "1 to 3 %"), 0.36),
        Shade(Mark(theme.BLUE, "◕", "3 to 10 %"), 0.6),
        Shade(Mark(theme.BLUE, "●", "10 % or more"), 1.0),
    )
    return Shading(
        f"Share of {count_text(total)} MACs",
        shades,
        level=lambda box: 1 + bisect_right(steps, box.macs) if box.macs else 0,
        figure=lambda box: count_text(box.macs) if box.macs else "",
    )


def _by_error(session: Session, _: Diagram) -> Shading:
    shades = (
        Shade(Mark(theme.GREY, "○", "None"), 0.1),
        Shade(Mark(theme.ORANGE, "◔", "Under 3 %"), 0.12),
        Shade(Mark(theme.ORANGE, "◑", "3 to 10 %"), 0.4),
        Shade(Mark(theme.VERMILION, "◕", "10 to 20 %"), 0.6),
        Shade(Mark(theme.VERMILION, "●", "20 % or more"), 1.0),
    )
    if (errors := SharedGraph.of(session).errors) is None:
        return unknown_shading("Share of the error", "Not known yet")
    blame, layers = errors.blame(), errors.by_node()

    def share(box: Box) -> float:
        return sum(blame[name] for name in {layers[n].name for n in box.nodes if n in layers})

    def figure(box: Box) -> str:
        is_head = any(layers[node].origins[0] == node for node in box.nodes if node in layers)
        return percent_text(share(box)) if is_head and share(box) >= 0.001 else ""

    return Shading(
        f"Share of the error (emulated{', random calibration' * errors.split.is_random})",
        shades,
        level=lambda box: 1 + bisect_right((0.03, 0.1, 0.2), share(box)) if share(box) else 0,
        figure=figure,
    )


def _by_memory(session: Session, _: Diagram) -> Shading:
    if (budgets := SharedGraph.of(session).budgets) is None:
        return unknown_shading("RAM in use", _NOT_QUANTIZED)
    shades = (
        Shade(Mark(theme.GREY, "○", "No step"), 0.1),
        Shade(Mark(theme.PURPLE, "◔", "Under half"), 0.14),
        Shade(Mark(theme.PURPLE, "◑", "50 to 80 %"), 0.36),
        Shade(Mark(theme.PURPLE, "◕", "80 % or more"), 0.6),
        Shade(Mark(theme.PURPLE, "●", "The peak"), 1.0),
    )
    unit, by_node = budgets.memory.unit, budgets.memory.by_node()
    peak = max((moment.in_use for moment in budgets.memory.moments), default=0)

    def size(box: Box) -> int:
        return max((by_node.get(node, 0) for node in box.nodes), default=0)

    return Shading(
        f"RAM in use, of a peak of {unit.text(peak)} (estimated)",
        shades,
        level=lambda box: 1 + bisect_right((0.5, 0.8, 1), size(box) / peak) if size(box) else 0,
        figure=lambda box: unit.text(size(box)) if size(box) else "",
    )


def _by_time(session: Session, _: Diagram) -> Shading:
    budgets = SharedGraph.of(session).budgets
    if budgets is None or (latency := budgets.latency) is None:
        return unknown_shading("Time", "No estimate" if budgets else _NOT_QUANTIZED)
    by_node = {node: layer for layer in latency.layers for node in layer.origins}

    def layers(box: Box) -> set[LayerLatency]:
        return {by_node[node] for node in box.nodes if node in by_node}

    def seconds(box: Box) -> float:
        return sum(layer.seconds or 0.0 for layer in layers(box))

    def figure(box: Box) -> str:
        """Once for a layer, though each of its nodes has a box."""
        is_head = any(layer.origins[0] in box.nodes for layer in layers(box))
        return latency_text(seconds(box)) if is_head and seconds(box) else ""

    caption = f"Share of {latency.text} (estimated)"
    return time_share_shading(caption, "No estimate", latency.seconds, seconds, figure)


def _by_compiler(session: Session, diagram: Diagram) -> Shading:
    if found := Imports.of(session).found:
        return verdict_shading(found)
    predicted = _by_placement(session, diagram)
    return replace(predicted, caption=f"Nothing is read back. {predicted.caption}")


def _by_board(session: Session, _: Diagram) -> Shading:
    return time_shading(Imports.of(session).found)


COLOURINGS = {
    "placement": Colouring("Placement", _by_placement),
    "precision": Colouring("Precision", _by_precision),
    "macs": Colouring("MACs", _by_macs),
    "error": Colouring("Error", _by_error),
    "memory": Colouring("Memory", _by_memory),
    "time": Colouring("Time", _by_time),
    "compiler": Colouring("Compiler", _by_compiler),
    "board": Colouring("Board time", _by_board),
    "changes": Colouring("Changes", changes_shading),
}
