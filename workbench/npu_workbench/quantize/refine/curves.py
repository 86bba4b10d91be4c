"""What an activation table computes, sampled so that it can be asked cheaply and often."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Layer
from npu_workbench.quantize.lower.probes import curve
from npu_workbench.quantize.statistics import Range

# Dense near zero, where activations bend.
_SPACING = np.sinh(np.linspace(0, 8, 1024)) / np.sinh(8)


@dataclass(frozen=True, eq=False)
class Curve:
    inputs: Array
    outputs: Array

    @classmethod
    def of(cls, layer: Layer, graph: Graph, span: Range) -> "Curve | None":
        """None unless it is finite all over the span, which holds zero."""
        inputs = np.unique(np.outer(span, _SPACING).astype(np.float32))
        outputs = curve(layer, graph, inputs)
        is_sound = len(inputs) > 1 and np.isfinite(outputs).all()
        return cls(inputs.astype(np.float64), outputs.astype(np.float64)) if is_sound else None

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.inputs, self.outputs))

    def slopes(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.inputs, np.gradient(self.outputs, self.inputs)))

    def image(self, span: Range) -> Range:
        """What the curve makes of a range."""
        outputs = self(self.inputs.clip(*span))
        return float(outputs.min()), float(outputs.max())

    def without_flats(self, tolerance: float) -> Range:
        """Its span, less the ends over which it stays within a tolerance."""
        moved = [
            np.flatnonzero(np.abs(self.outputs - self.outputs[end]) > tolerance) for end in (0, -1)
        ]
        if not all(map(len, moved)):
            return float(self.inputs[0]), float(self.inputs[-1])
        return min(float(self.inputs[moved[0][0] - 1]), 0), max(
            float(self.inputs[moved[1][-1] + 1]), 0
        )
