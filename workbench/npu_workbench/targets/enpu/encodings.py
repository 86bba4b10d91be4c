"""Scales in the form that AIMET writes and Qualcomm's converters read.

There, real = (q + offset) * scale, and q is unsigned even where the tensor is signed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from npu_workbench.program.ops import Encoding
from npu_workbench.quantize.exchange.rounded import Parameter


@dataclass(frozen=True)
class _Grid:
    scales: list[float]
    """One for the tensor, or one for each channel."""
    offset: int
    bits: int

    @property
    def is_symmetric(self) -> bool:
        return self.offset == -(1 << self.bits - 1)


class Encodings:
    def __init__(self, activations: Mapping[str, Encoding], weights: Mapping[str, Parameter]):
        self._sections = {
            "activation_encodings": {name: _of_tensor(each) for name, each in activations.items()},
            "param_encodings": {name: _of_weights(each) for name, each in weights.items()},
        }

    def version_0_6_1(self) -> dict[str, Any]:
        return {"version": "0.6.1"} | {
            section: {name: _old_entries(grid) for name, grid in grids.items()}
            for section, grids in self._sections.items()
        }

    def version_1_0_0(self) -> dict[str, Any]:
        return {"version": "1.0.0"} | {
            section: [_entry(name, grid) for name, grid in grids.items()]
            for section, grids in self._sections.items()
        }


def _of_tensor(encoding: Encoding) -> _Grid:
    return _Grid([float(encoding.scale)], encoding.lowest - encoding.zero_point, encoding.bits)


def _of_weights(weights: Parameter) -> _Grid:
    scales = weights.scales.tolist()
    return _Grid(
        scales[:1] if len(set(scales)) == 1 else scales, -(1 << weights.bits - 1), weights.bits
    )


def _old_entries(grid: _Grid) -> list[dict[str, Any]]:
    return [
        {
            "bitwidth": grid.bits,
            "dtype": "int",
            "is_symmetric": str(grid.is_symmetric),
            "min": grid.offset * scale,
            "max": (grid.offset + (1 << grid.bits) - 1) * scale,
            "scale": scale,
            "offset": grid.offset,
        }
        for scale in grid.scales
    ]


def _entry(name: str, grid: _Grid) -> dict[str, Any]:
    return {
        "name": name,
        "enc_type": "PER_TENSOR" if len(grid.scales) == 1 else "PER_CHANNEL",
        "dtype": "INT",
        "bw": grid.bits,
        "is_sym": grid.is_symmetric,
        "scale": grid.scales,
        "offset": [grid.offset] * len(grid.scales),
    }
