"""How the firmware holds a model: all its inputs in one array, and all its outputs in another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.codegen.schedule import CPort, Schedule


@dataclass(frozen=True)
class Slot:
    """A port's place in its array."""

    port: CPort
    start: int

    @property
    def size(self) -> int:
        return self.port.storage.count

    @property
    def ctype(self) -> str:
        return self.port.storage.ctype.name


@dataclass(frozen=True)
class Wiring:
    """What a port of the firmware is written against."""

    module: str
    schedule: Schedule
    sources: tuple[str, ...]
    """What every port builds, by its path from the firmware's folder."""

    @property
    def inputs(self) -> dict[str, Slot]:
        """By the tensor's name."""
        return _slots(self.schedule.inputs)

    @property
    def outputs(self) -> dict[str, Slot]:
        return _slots(self.schedule.outputs)


def _slots(ports: Sequence[CPort]) -> dict[str, Slot]:
    starts = accumulate((port.storage.count for port in ports), initial=0)
    return {port.buffer.name: Slot(port, start) for port, start in zip(ports, starts, strict=False)}


def flattened(tensors: Arrays, names: Iterable[str]) -> Array:
    """The tensors side by side, as the firmware holds and sends them."""
    parts = [np.ravel(tensors[name]) for name in dict.fromkeys(names)]
    return np.concatenate(parts, dtype=np.float32)
