"""The memory that generated C takes, and the arena that its intermediate results share."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from npu_workbench.codegen.schedule import Schedule
from npu_workbench.codegen.views import Storage

_ALIGNMENT = 4
Lifetimes = dict[Storage, tuple[int, int]]


class Size(Struct, frozen=True):
    bytes: int
    words: int
    """Where `char` has 16 bits, as on the C28x. An 8-bit value then takes a whole word."""


class ArenaBlock(Struct, frozen=True):
    """A part of the arena. Its offset and size count cells: bytes, or words on the C28x."""

    tensor: str
    """The tensor of the user's model. Empty for a kernel's scratch space."""
    offset: int
    size: int
    first: int
    last: int
    """The steps that first and last use it, as indices of MemoryPlan.steps."""


class PlannedStep(Struct, frozen=True):
    """Reshapes and transposes need no step, and an op whose input must be reordered has two."""

    function: str
    op: int
    """Its index in the program."""
    origins: tuple[int, ...]


class MemoryPlan(Struct, frozen=True):
    arena: Size
    constants: Size
    """Weights and other tables. Code and the self-test's vectors are not counted."""
    preprocessing: Size
    """RAM beside the arena, for a signal's samples, frame and features."""
    steps: tuple[PlannedStep, ...]
    blocks: tuple[ArenaBlock, ...]
    state: Size = Size(0, 0)
    """RAM beside the arena, for what a stateful model carries from step to step."""


def plan_arena(schedule: Schedule) -> dict[Storage, ArenaBlock]:
    """Largest first usually packs best, but running order does on some chains: take the better."""
    lifetimes = _lifetimes(schedule)
    orders = (sorted(lifetimes, key=_cells, reverse=True), list(lifetimes))
    plans = [_first_fit(order, lifetimes) for order in orders]
    best = min(plans, key=lambda plan: arena_cells(plan.values()))
    return {storage: best[storage] for storage in lifetimes}


def arena_cells(blocks: Iterable[ArenaBlock]) -> int:
    return max(block.offset + block.size for block in blocks)


def _lifetimes(schedule: Schedule) -> Lifetimes:
    callers = {port.storage for port in (*schedule.inputs, *schedule.outputs)}
    lifetimes: Lifetimes = {}
    for index, step in enumerate(schedule.steps):
        for storage in (parameter.storage for parameter in step.parameters):
            if storage not in callers and not storage.table:
                lifetimes[storage] = (lifetimes.get(storage, (index,))[0], index)
    return lifetimes


def _first_fit(order: Iterable[Storage], lifetimes: Lifetimes) -> dict[Storage, ArenaBlock]:
    blocks: dict[Storage, ArenaBlock] = {}
    alive: dict[int, list[Storage]] = defaultdict(list)
    for storage in order:
        (first, last), size, offset = lifetimes[storage], _cells(storage), 0
        steps = range(first, last + 1)
        rivals = (blocks[other] for other in {other for step in steps for other in alive[step]})
        for rival in sorted(rivals, key=lambda block: block.offset):
            if offset + size <= rival.offset:
                break
            offset = max(offset, rival.offset + rival.size)
            offset += -offset % storage.ctype.bytes
        blocks[storage] = ArenaBlock(storage.tensor, offset, size, first, last)
        for step in steps:
            alive[step].append(storage)
    return blocks


def _cells(storage: Storage) -> int:
    """No type takes more words than bytes, so one plan serves both kinds of machine."""
    return -(-storage.count * storage.ctype.bytes // _ALIGNMENT) * _ALIGNMENT
