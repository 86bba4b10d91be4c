"""How much room boxes and labels get, in pixels at 100 %.

Fonts are unknown here, so widths suit a wide one. The window elides what still does not fit.
"""

from collections.abc import Iterator
from math import ceil

from npu_workbench.diagram.diagram import Box, BoxRole, Content

Size = tuple[int, int]

HEADER, LINE, PADDING = 22, 14, 8
CROSSING = 18
"""The height of the chip that marks a crossing."""
_BOLD_LETTER, _LETTER = 8.0, 6.4
_WIDEST, _WIDEST_NAME = 280, 180
_STEP = 20
"""Few widths make a tidy picture, and make repeated blocks equal, so one layout serves all."""


def box_size(box: Box) -> Size:
    detail = len(box.detail) * _LETTER
    match box.role:
        case BoxRole.LINK:
            return _width(min(len(box.title) * _LETTER, _WIDEST_NAME)), HEADER
        case BoxRole.CONSTANT:
            return _width(min(max((len(box.title) + 2) * _LETTER, detail), 140)), 2 * LINE + 4
        case BoxRole.PORT:
            return _width(max(len(box.title) * _BOLD_LETTER, detail) + PADDING), HEADER + LINE + 2
    name = min(len(box.name) * _LETTER, _WIDEST_NAME)
    width = _width(max((len(box.title) + 2) * _BOLD_LETTER, name, detail, 100))
    return width, HEADER + LINE * (2 if box.detail else 1) + 6


def label_sizes(content: Content) -> Iterator[Size]:
    """A tensor is labelled once, and once more where it first crosses. Ports label themselves."""
    labelled, marked = set(), set()
    for edge in content.edges:
        source, target = content.boxes[edge.source], content.boxes[edge.target]
        key, crossing = (edge.source, edge.tensor), (edge.source, edge.tensor, target.subgraph)
        is_told = source.role in (BoxRole.CONSTANT, BoxRole.PORT) or target.role is BoxRole.PORT
        width = ceil((len(edge.text) * _LETTER + PADDING) / 10) * 10
        if edge.moved and crossing not in marked:
            marked.add(crossing)
            labelled.add(key)
            yield (80, CROSSING) if is_told else (max(width, 80), LINE + CROSSING)
        elif is_told or key in labelled:
            yield 0, 0
        else:
            labelled.add(key)
            yield width, LINE


def _width(text: float) -> int:
    return min(ceil((text + 2 * PADDING) / _STEP) * _STEP, _WIDEST)
