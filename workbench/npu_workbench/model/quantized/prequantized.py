"""Models that bring their own integers."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.quantized.integer_form import (
    WITH_WEIGHTS,
    IntegerLayer,
    Normalisation,
    integer_form,
    narrowest_width,
)
from npu_workbench.model.quantized.qdq_form import Conversion, is_qdq, qdq_form, stored_weights


class Widths(NamedTuple):
    """In bits. None for what is float or absent."""

    weights: int | None = None
    output: int | None = None


def is_prequantized(graph: Graph) -> bool:
    """Such a model keeps its scales, and needs no calibration data."""
    return is_qdq(graph) or integer_form(graph) is not None


@lru_cache(maxsize=1)
def own_widths(graph: Graph) -> Mapping[Layer, Widths]:
    """The layers of a quantized model, in running order. A float model has none."""
    if is_qdq(graph):
        return dict(_qdq_widths(graph))
    return {layer: _integer_widths(layer) for layer in integer_form(graph) or ()}


def _qdq_widths(graph: Graph) -> Iterator[tuple[Layer, Widths]]:
    form = qdq_form(graph)
    grids = dict(form.grids)
    for layer in form.layers:
        if layer.kind is Kind.OTHER:
            yield layer, Widths()
            continue
        if isinstance(layer, Conversion):
            grid = layer.grid
        else:  # A layer that only moves values stays on the grid of its input.
            grid = grids.get(layer.name) or grids[layer.inputs[0].name]
        grids.update((tensor.name, grid) for tensor in layer.outputs)
        has_weights = layer.kind in WITH_WEIGHTS
        weights = narrowest_width(stored_weights(layer, graph)[0]) if has_weights else None
        yield layer, Widths(weights, np.iinfo(grid.dtype).bits)


def _integer_widths(layer: Layer) -> Widths:
    if not isinstance(layer, IntegerLayer | Normalisation):
        return Widths()
    low, high = layer.span
    fits_a_byte = (low >= 0 and high < 256) or (low >= -128 and high < 128)
    weights = layer.weights if isinstance(layer, IntegerLayer) else None
    return Widths(None if weights is None else narrowest_width(weights), 8 if fits_a_byte else 16)
