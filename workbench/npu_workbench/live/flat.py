"""A model's tensors side by side in one row, as a board sends them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.samples import Port


def tensors_in(row: Array, ports: Sequence[Port]) -> Arrays:
    tensors, start = {}, 0
    for port in ports:
        end = start + prod(port.shape)
        with np.errstate(invalid="ignore"):  # A board may send anything for an integer.
            tensors[port.name] = row[start:end].astype(port.dtype).reshape(port.shape)
        start = end
    return tensors


def size_of(ports: Sequence[Port]) -> int:
    return sum(prod(port.shape) for port in ports)
