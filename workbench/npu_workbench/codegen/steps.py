"""A step is one C function: its parameters, its body, and the weights and kernels that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.syntax import C_TYPES, CType
from npu_workbench.codegen.views import Storage

_WORD_BITS = 16


class KernelVariant(Protocol):
    @property
    def tag(self) -> str: ...


@dataclass(frozen=True)
class CTable:
    name: str
    ctype: CType
    values: Sequence[object]


@dataclass(frozen=True)
class CParameter:
    name: str
    storage: Storage
    is_written: bool

    def __str__(self) -> str:
        return f"{'' if self.is_written else 'const '}{self.storage.ctype.name} *{self.name}"


@dataclass(frozen=True)
class Kernel:
    """A template in resources/kernels, with the types that it is filled in for."""

    template: str
    variants: dict[str, KernelVariant]

    @property
    def name(self) -> str:
        return "_".join([self.template, *(variant.tag for variant in self.variants.values())])


@dataclass
class CStep:
    name: str
    tag: str
    """Ends the names of its tables."""
    op: int
    """The index of the program's op that this step carries out, or prepares for."""
    summary: str
    parameters: list[CParameter] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    tables: list[CTable] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    """Each stands after those that it calls."""
    is_exact: bool = True
    """Otherwise it computes in float, and may round otherwise than the emulator does."""

    @property
    def signature(self) -> str:
        return f"void {self.name}({', '.join(map(str, self.parameters))})"

    def reads(self, name: str, storage: Storage) -> None:
        self.parameters.append(CParameter(name, storage, is_written=False))

    def writes(self, name: str, storage: Storage) -> None:
        self.parameters.append(CParameter(name, storage, is_written=True))

    def table(self, role: str, values: Array) -> str:
        return self.records(role, C_TYPES[values.dtype.name], values.reshape(-1).tolist())

    def records(self, role: str, ctype: CType, values: Sequence[object]) -> str:
        self.tables.append(CTable(f"{role}_{self.tag}", ctype, values))
        return self.tables[-1].name

    def kernel(self, template: str, **variants: KernelVariant) -> str:
        self.kernels.append(Kernel(template, variants))
        return self.kernels[-1].name


@dataclass(frozen=True)
class Packing:
    """Narrow weights share 16-bit words, lowest bits first, which wastes nothing on the C28x."""

    bits: int

    @classmethod
    def holding(cls, bits: int) -> "Packing":
        return cls(next(width for width in (2, 4, 8, 16) if bits <= width))

    @property
    def tag(self) -> str:
        return f"w{self.bits}"

    @property
    def is_packed(self) -> bool:
        return self.bits < 8

    @property
    def per_word(self) -> int:
        return _WORD_BITS // self.bits

    @property
    def ctype(self) -> CType:
        return C_TYPES[self._dtype]

    @property
    def _dtype(self) -> str:
        return "uint16" if self.is_packed else f"int{self.bits}"

    def __call__(self, weights: Array) -> Array:
        flat = weights.reshape(-1).astype(np.int32)
        if self.is_packed:
            fields = np.pad(flat, (0, -len(flat) % self.per_word)) & (1 << self.bits) - 1
            places = np.arange(self.per_word) * self.bits
            flat = (fields.reshape(-1, self.per_word) << places).sum(axis=1)
        return flat.astype(self._dtype)
