"""The flash and RAM that a program takes, beside what its device has."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from math import prod

import numpy as np
from msgspec import Struct

from npu_workbench.base.wording import byte_text
from npu_workbench.codegen.memory import ArenaBlock, MemoryPlan, Size
from npu_workbench.model.outline import NodeOutline
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program


class Unit(StrEnum):
    """What one address holds."""

    BYTES = "bytes"
    WORDS = "words"
    """Of 16 bits."""

    def from_bytes(self, size: int) -> int:
        return -(-size // 2) if self is Unit.WORDS else size

    def of(self, size: Size) -> int:
        return size.words if self is Unit.WORDS else size.bytes

    def scaled(self, size: int) -> tuple[int, str]:
        """A multiple that suits an axis up to this size, and its name."""
        power = sum(size >= 10 * 1000**each for each in (1, 2))
        names = ("words", "k words", "M words") if self is Unit.WORDS else ("bytes", "kB", "MB")
        return 1000**power, names[power]

    def text(self, size: int) -> str:
        return f"{size:,} words" if self is Unit.WORDS else byte_text(size)


@dataclass(frozen=True)
class Capacity:
    """A microcontroller's memories, in bytes. None where the target is no particular chip."""

    flash: int | None = None
    ram: int | None = None
    unit: Unit = Unit.BYTES


class Need(Struct, frozen=True):
    used: int
    available: int | None

    @property
    def share(self) -> float | None:
        return self.used / self.available if self.available else None


class Moment(Struct, frozen=True):
    """One step of an inference."""

    name: str
    origins: tuple[int, ...]
    in_use: int
    """The RAM that holds something which is still needed."""


class Memory(Struct, frozen=True):
    """Code, stack and the caller's own buffers are not counted."""

    unit: Unit
    flash: Need
    ram: Need
    moments: tuple[Moment, ...]
    blocks: tuple[ArenaBlock, ...]
    """The arena of the generated C. Empty where the figures come from the tensors alone."""
    source: str = ""
    """What a vendor's compiler counted, where the figures are its own."""
    signal_ram: int = 0
    """The part of the RAM that holds a signal's samples and features."""

    @property
    def is_planned(self) -> bool:
        return bool(self.blocks or self.source)

    def by_node(self) -> dict[int, int]:
        """The most RAM in use while each node runs."""
        rising = sorted(self.moments, key=lambda moment: moment.in_use)
        return {node: moment.in_use for moment in rising for node in moment.origins}

    @property
    def overflows(self) -> bool:
        return any((need.share or 0) > 1 for need in (self.flash, self.ram))

    @property
    def basis(self) -> str:
        if self.source:
            return self.source
        if not self.is_planned:
            return "Weights and live tensors, without a vendor's padding or scratch."
        words = " in 16-bit words" * (self.unit is Unit.WORDS)
        signal = f" The signal takes {self.unit.text(self.signal_ram)} of RAM."
        return f"The C's data{words}, without code or stack.{signal * bool(self.signal_ram)}"


def planned_memory(plan: MemoryPlan, capacity: Capacity, nodes: Sequence[NodeOutline]) -> Memory:
    unit = capacity.unit
    in_use = _in_use([(b.size, b.first, b.last) for b in plan.blocks], len(plan.steps))
    moments = (
        Moment(nodes[step.origins[0]].label if step.origins else step.function, step.origins, size)
        for step, size in zip(plan.steps, in_use, strict=True)
    )
    signal = unit.of(plan.preprocessing)
    needs = _needs(
        unit.of(plan.constants), unit.of(plan.arena) + unit.of(plan.state) + signal, capacity
    )
    return Memory(unit, *needs, tuple(moments), plan.blocks, signal_ram=signal)


def tensor_memory(program: Program, capacity: Capacity, nodes: Sequence[NodeOutline]) -> Memory:
    """Where there is no C to count, or it is not what runs on the device."""
    unit = capacity.unit
    moments = tuple(
        Moment(nodes[op.origins[0]].label if op.origins else op.outputs[0], op.origins, size)
        for op, size in zip(program.ops, _live_tensors(program, unit), strict=True)
    )
    in_float = {origin for op in program.ops if isinstance(op, ops.Float) for origin in op.origins}
    floats = np.float32().itemsize * sum(nodes[origin].parameters for origin in in_float)
    flash = unit.from_bytes(program.weight_bytes + floats)
    ram = max((moment.in_use for moment in moments), default=0)
    return Memory(unit, *_needs(flash, ram, capacity), moments, blocks=())


def _needs(flash: int, ram: int, capacity: Capacity) -> tuple[Need, Need]:
    def need(used: int, size: int | None) -> Need:
        return Need(used, size and capacity.unit.from_bytes(size))

    return need(flash, capacity.flash), need(ram, capacity.ram)


def _live_tensors(program: Program, unit: Unit) -> list[int]:
    """A reshaped tensor stays where it is."""
    homes: dict[str, str] = {}
    lifetimes: dict[str, tuple[int, int]] = {}
    ports = {*program.inputs, *program.outputs}
    for index, op in enumerate(program.ops):
        if isinstance(op, ops.Reshape):
            homes[op.outputs[0]] = homes.get(op.inputs[0], op.inputs[0])
        for home in {homes.get(name, name) for name in op.inputs + op.outputs} - ports:
            lifetimes[home] = (lifetimes.get(home, (index,))[0], index)
    spans = [(unit.from_bytes(_bytes(program.buffers[n])), *span) for n, span in lifetimes.items()]
    return _in_use(spans, len(program.ops))


def _bytes(buffer: Buffer) -> int:
    """A size that only a run can tell counts as 1, and a sequence as nothing."""
    return abs(prod(buffer.shape)) * np.dtype(buffer.dtype).itemsize if buffer.dtype else 0


def _in_use(spans: Sequence[tuple[int, int, int]], steps: int) -> list[int]:
    """Each span is a size, with its first and its last step."""
    changes = [0] * (steps + 1)
    for size, first, last in spans:
        changes[first] += size
        changes[last + 1] -= size
    return list(accumulate(changes[:-1]))
