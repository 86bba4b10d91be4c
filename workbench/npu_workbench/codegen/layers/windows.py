"""Steps that call a kernel: convolutions, dense layers and pools, all on channels-last data."""

from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.geometry import Window
from npu_workbench.codegen.layers.requantize import Requantizer, add_requantizer, needs_long_sums
from npu_workbench.codegen.steps import CStep, KernelVariant, Packing
from npu_workbench.codegen.syntax import CType
from npu_workbench.codegen.views import Storage, TensorView
from npu_workbench.program import ops
from npu_workbench.program.program import Program

WindowOp = ops.Conv | ops.ConvTranspose | ops.Dense | ops.SumPool | ops.MaxPool

_QUAD = 4
"""The tuned kernels load four 8-bit values at once."""
_QUAD_TYPE = CType("quad_t", "quad", 8, 4)
_MOST_PIXELS = 4
"""One pass over a filter serves this many pixels. More would not fit in the registers."""


@dataclass(frozen=True)
class _Block:
    pixels: int

    @property
    def tag(self) -> str:
        return f"x{self.pixels}"


@dataclass(frozen=True)
class _Geometry:
    """Shapes are [images, channels, *plane]. A dense layer is a 1×1 convolution of its rows."""

    source: Shape
    result: Shape
    window: Window
    groups: int

    @classmethod
    def of(cls, op: WindowOp, source: Shape, result: Shape) -> "_Geometry":
        if isinstance(op, ops.Dense):
            rows = prod(source[:-1])
            return cls((rows, source[-1], 1), (rows, result[-1], 1), Window.covering((1,)), 1)
        groups = op.groups if isinstance(op, ops.Weighted) else source[1]
        return cls(source, result, op.window, groups)

    @property
    def pixels(self) -> int:
        return prod(self.result) // self.result[1]

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.source[1] == self.result[1]

    def dense_declaration(self, zero_point: int) -> list[str]:
        return [
            f"static const dense_t layer = {{.rows = {self.pixels}, .inputs = {self.source[1]}, "
            f".outputs = {self.result[1]}, .zero_point = {zero_point}}};"
        ]

    def declaration(self, zero_point: int) -> list[str]:
        window = self.window
        fields = {
            "input": self.source[2:],
            "output": self.result[2:],
            "kernel": window.kernel,
            "stride": window.strides,
            "dilation": window.dilations,
            "pad": window.pads_before,
        }
        # A time series is a single row.
        planar = {key: (int(key != "pad"), *sizes)[-2:] for key, sizes in fields.items()}
        rows, columns = (
            ", ".join(f".{key} = {sizes[axis]}" for key, sizes in planar.items()) for axis in (0, 1)
        )
        return [
            "static const layer_t layer = {",
            f"    .pixels = {self.pixels}, .inputs = {self.source[1]}, "
            f".outputs = {self.result[1]}, .groups = {self.groups}, .zero_point = {zero_point},",
            f"    .rows = {{{rows}}},",
            f"    .columns = {{{columns}}},",
            "};",
        ]


def write_window(
    step: CStep, op: WindowOp, program: Program, x: TensorView, y: TensorView, *, tuned: bool
) -> None:
    geometry = _Geometry.of(op, x.shape, y.shape)
    source, result = program.encoding(op.inputs[0]), program.encoding(op.outputs[0])
    types: dict[str, KernelVariant] = {"x": x.storage.ctype, "y": y.storage.ctype}
    step.reads("x", x.storage)
    step.writes("y", y.storage)
    is_tuned = tuned and _suits_dsp(op, source)
    if isinstance(op, ops.Dense) and not is_tuned:
        step.kernel("dense_layer")
        step.body += geometry.dense_declaration(source.zero_point)
    else:
        step.kernel("layer")
        step.body += geometry.declaration(source.zero_point)
    if isinstance(op, ops.MaxPool):
        kernel = step.kernel("max_pool", x=x.storage.ctype)
        step.body.append(f"{kernel}(&layer, {source.lowest}, x, y);")
        return

    requantizer = add_requantizer(step, op.requantize, result.zero_point, geometry.result[1])
    if isinstance(op, ops.SumPool):
        kernel = step.kernel("sum_pool", **types, arithmetic=requantizer.arithmetic)
        step.body.append(f"{kernel}(&layer, {requantizer.channels}, &output, x, y);")
        return

    convolution = _Convolution(step, geometry, requantizer, Packing.holding(op.weight_bits), types)
    filters = np.moveaxis(op.weights, 1, -1).reshape(len(op.weights), -1)
    if is_tuned:
        convolution.tuned(filters)
    elif isinstance(op, ops.ConvTranspose):
        step.kernel("spread")
        convolution.portable("conv_transpose", filters)
    elif isinstance(op, ops.Dense):
        convolution.portable("dense", filters)
    else:
        convolution.portable("depthwise" if geometry.is_depthwise else "conv", filters)


def _suits_dsp(op: WindowOp, source: ops.Encoding) -> bool:
    if not isinstance(op, ops.Conv | ops.Dense):
        return False
    return max(source.bits, op.weight_bits) <= 8 and not needs_long_sums(op.requantize)


@dataclass(frozen=True)
class _Convolution:
    """Its filters have a row for each output channel, ordered as a patch of the input is."""

    step: CStep
    geometry: _Geometry
    requantizer: Requantizer
    packing: Packing
    types: dict[str, KernelVariant]

    def portable(self, template: str, filters: Array) -> None:
        self.step.kernel("weight", packing=self.packing)
        self._call(self._kernel(template), filters, "x, y")

    def tuned(self, filters: Array) -> None:
        step = self.step
        step.kernel("dsp")
        step.kernel("widen", x=self.types["x"])
        step.kernel("weight_quad", packing=self.packing)
        if self.geometry.is_depthwise and len(filters) % _QUAD == 0:
            self._call(self._kernel("depthwise_dsp"), filters.T, "x, y")
            return
        filters = np.pad(filters, [(0, 0), (0, -filters.shape[1] % _QUAD)])
        block = _Block(min(self.geometry.pixels, _MOST_PIXELS))
        quads = filters.shape[1] // _QUAD
        # After the widened patches comes room for one in bytes, which takes half as much.
        step.writes("patches", Storage("", _QUAD_TYPE, block.pixels * quads + -(-quads // 2)))
        step.kernel("gather")
        self._call(self._kernel("conv_dsp", block=block), filters, "x, y, patches")

    def _kernel(self, template: str, **more: KernelVariant) -> str:
        arithmetic = self.requantizer.arithmetic
        return self.step.kernel(
            template, **self.types, packing=self.packing, arithmetic=arithmetic, **more
        )

    def _call(self, kernel: str, weights: Array, buffers: str) -> None:
        table = self.step.table("weights", self.packing(weights))
        channels = self.requantizer.channels
        self.step.body.append(f"{kernel}(&layer, {table}, {channels}, &output, {buffers});")
