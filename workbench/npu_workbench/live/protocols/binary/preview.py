"""The latest bytes as a description sees them, for a hex view."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.live.protocols.binary.framing import Framer
from npu_workbench.project.frames import FrameLayout

SYNC, NO_FIELD = -1, -2
_PLAIN_ROW = 24


@dataclass(frozen=True)
class HexRow:
    data: bytes
    owners: tuple[int, ...]
    """For each byte, the index of its field."""
    fault: str = ""
    values: tuple[float | None, ...] = ()
    """Of each field, as it was sent. Of samples, the first."""


def hex_rows(layout: FrameLayout, data: bytes, most: int) -> list[HexRow]:
    """A frame that fails its checksum is still marked, since the description may be at fault."""
    if layout.flaw or layout.draft:
        width = Framer(layout).usual_size if layout.fields else _PLAIN_ROW
        pieces = [data[at : at + width] for at in range(0, len(data), max(width, 1))][-most:]
        return [HexRow(piece, (NO_FIELD,) * len(piece)) for piece in pieces]
    lenient, strict = Framer(layout, checks=False), Framer(layout)
    recent = data[-(most + 2) * (strict.usual_size + 8) :] if layout.samples else data
    rows = []
    for piece, is_frame in lenient.split(recent, is_quiet=True)[0]:
        if is_frame:
            rows.append((piece, "" if strict.passes_check(piece) else "checksum"))
        else:
            width = strict.usual_size
            rows += [(piece[at : at + width], "no frame") for at in range(0, len(piece), width)]
    return [_marked(strict, piece, fault) for piece, fault in rows[1:][-most:]]


def _marked(framer: Framer, piece: bytes, fault: str) -> HexRow:
    owners = np.full(len(piece), NO_FIELD)
    if fault == "no frame":
        return HexRow(piece, tuple(owners.tolist()), fault)
    owners[: len(framer.sync)] = SYNC
    for index, starts in enumerate(framer.places(np.array([len(piece)]))):
        owners[starts[:, None] + np.arange(framer.layout.fields[index].size)] = index
    values = tuple(column[0].item() if len(column) else None for column in framer.columns([piece]))
    return HexRow(piece, tuple(owners.tolist()), fault, values)
