"""Place every intermediate result in one arena, sharing cells between those that never coexist."""

from collections import defaultdict
from collections.abc import Iterable

from npu_workbench.codegen.memory import ArenaBlock
from npu_workbench.codegen.schedule import Schedule
from npu_workbench.codegen.views import Storage

_ALIGNMENT = 4

Lifetimes = dict[Storage, tuple[int, int]]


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
        for storage in (p.storage for p in step.parameters if p.storage not in callers):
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
        blocks[storage] = ArenaBlock(storage.tensor, offset, size, first, last)
        for step in steps:
            alive[step].append(storage)
    return blocks


def _cells(storage: Storage) -> int:
    """No type takes more words than bytes, so one plan serves both kinds of machine."""
    return -(-storage.count * storage.ctype.bytes // _ALIGNMENT) * _ALIGNMENT
