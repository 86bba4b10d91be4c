"""Complete a draft from the bytes: what a C struct does not say about its frames."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, product
from typing import get_args

import numpy as np
from msgspec.structs import replace

from npu_workbench.live.protocols.binary.checksums import CHECKSUMS
from npu_workbench.live.protocols.binary.framing import Framer
from npu_workbench.project.frames import (
    ByteOrder,
    FieldType,
    FrameField,
    FrameLayout,
    LengthMeaning,
)

SYNC_NAME = "sync"
"""Of leading fields that hold sync bytes of unknown value."""
_FEWEST_FRAMES, _MOST_FRAMES = 8, 20
_VARYING_BYTES = 4096
_SYNC_CANDIDATES = 24
_CHECK_TYPES: tuple[FieldType, ...] = ("uint16", "uint32", "uint8")


def fitted(draft: FrameLayout, data: bytes) -> FrameLayout | None:
    """None unless most of the latest bytes are frames of it, in one way only."""
    data = data[
        -(_MOST_FRAMES * (Framer(draft).usual_size + 8) if draft.samples else _VARYING_BYTES) :
    ]
    unchecked = []
    for layout in _framings(replace(draft, draft=False), data):
        if not (frames := _frames_of(layout, data)):
            continue
        if layout.field("checksum") is None:
            unchecked.append(_with_proven_roles(layout, frames))
        elif checked := _with_checksum(layout, frames):
            return _with_proven_roles(checked, frames)
    # Without a checksum, any bytes that never change would pass for the sync bytes.
    likely = [each for each in unchecked if each.framing != "sync" or each.sync == draft.sync]
    likely = likely or [each for each in unchecked if _is_patterned(each.sync)]
    return likely[0] if len({(each.framing, each.sync) for each in likely}) == 1 else None


def without_sync_fields(draft: FrameLayout) -> tuple[FrameField, ...]:
    """The fields that follow the sync bytes, once those are known."""
    return tuple(f for f in draft.fields if (f.name, f.role) != (SYNC_NAME, "ignored"))


def _is_patterned(sync: str) -> bool:
    return not {0x00, 0xFF} & set(bytes.fromhex(sync))


def _framings(draft: FrameLayout, data: bytes) -> Iterator[FrameLayout]:
    """Firmware may send its sync bytes and its checksum apart from the struct."""
    fields = without_sync_fields(draft)
    known = bytes.fromhex(draft.sync)
    size = len(known) or sum(field.size for field in draft.fields if field not in fields)
    syncs = [known, known[::-1]] if known else []
    for length in [size] if size else [2, 1, 4]:
        found = Counter(data[at : at + length] for at in range(len(data) - length))
        syncs += [sync for sync, _ in found.most_common(_SYNC_CANDIDATES)]
    tails = [(FrameField("checksum", kind, "checksum"),) for kind in _CHECK_TYPES]
    meanings = [draft.length_counts] if draft.samples else get_args(LengthMeaning)
    for tail in [()] if draft.field("checksum") else [(), *tails]:
        layout = replace(draft, fields=fields + tail)
        for framing in ("cobs", "slip"):
            yield replace(layout, framing=framing, fields=draft.fields + tail)
        for sync, meaning in product(dict.fromkeys(syncs), meanings):
            yield replace(layout, framing="sync", sync=sync.hex(" ").upper(), length_counts=meaning)


def _frames_of(layout: FrameLayout, data: bytes) -> list[bytes]:
    """Whatever their checksums. None unless they fill most of the data."""
    framer = Framer(layout, checks=False)
    frames = [piece for piece, is_sound in framer.split(data)[0] if is_sound]
    is_full = len(frames) >= _FEWEST_FRAMES and sum(map(len, frames)) > 0.6 * len(data)
    return frames if is_full else []


def _with_checksum(layout: FrameLayout, frames: list[bytes]) -> FrameLayout | None:
    check = layout.field("checksum")
    assert check
    # Bytes that never change would bear out one wrong checksum in 256, and zeros any sum.
    if len(np.unique(Framer(layout).columns(frames)[layout.fields.index(check)])) < 3:
        return None
    names = [name for name, (size, _) in CHECKSUMS.items() if size == check.size]
    edges = accumulate((f.size for f in layout.fields[:4]), initial=len(bytes.fromhex(layout.sync)))
    orders: tuple[ByteOrder, ...] = ("little", "big")
    for start, name, order in product(dict.fromkeys([0, *edges]), names, orders):
        fields = tuple(replace(f, byte_order=order) if f is check else f for f in layout.fields)
        trial = replace(layout, fields=fields, checksum=name, checked_from=start)
        if sum(map(Framer(trial).passes_check, frames)) > 0.7 * len(frames):
            return trial
    return None


def _with_proven_roles(layout: FrameLayout, frames: list[bytes]) -> FrameLayout:
    """A field that is only named like a counter or a length is a value."""
    fields, counter_step = list(layout.fields), layout.counter_step
    for index, column in enumerate(Framer(layout).columns(frames)):
        if (field := fields[index]).role in ("counter", "length"):
            steps = np.diff(column.astype(np.int64)) % 2 ** min(8 * field.size, 32)
            ((step, count),) = Counter(steps.tolist()).most_common(1)
            is_steady = count > len(steps) / 2
            if field.role == "counter" and is_steady and 0 < step <= 2**31:
                counter_step = step
            elif field.role == "counter" or (layout.samples and (step or not is_steady)):
                fields[index] = replace(field, role="value")
    return replace(layout, fields=tuple(fields), counter_step=counter_step)
