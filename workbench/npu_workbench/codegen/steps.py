"""A step is one C function: its parameters, its body, and the tables and kernels that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from npu_workbench.arrays import Array
from npu_workbench.codegen.syntax import C_TYPES, CType
from npu_workbench.codegen.views import Storage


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
