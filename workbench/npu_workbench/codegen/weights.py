"""Weights as C stores them."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.codegen.syntax import C_TYPES, CType

_WORD_BITS = 16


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
