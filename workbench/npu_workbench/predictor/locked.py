"""What a locked predictor holds: the emulator, and the conversions on either side of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array, along
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.predictor.layers import PortLayer, Properties
from npu_workbench.program import ops
from npu_workbench.program.program import Program

_FLOATS = ("float32", "float16")

Encodings = Sequence[ops.Encoding | None]
"""One for each layer, or None where the bundle's own holds."""


class LockedModel:
    """It keeps nothing from one call to the next, so that clones and threads may share it."""

    def __init__(
        self,
        program: Program,
        properties: Properties,
        input_encodings: Encodings,
        output_encodings: Encodings | None,
    ) -> None:
        """Without `output_encodings`, the outputs stay quantized."""
        self._program, self._properties = program, properties
        self._input_encodings, self._output_encodings = input_encodings, output_encodings
        self._quantizers = {op.inputs[0]: op for op in program.ops if isinstance(op, ops.Quantize)}
        forms = {name: program.integer_form(name) for name in program.outputs}
        self._probes = {name: form.name for name, form in forms.items() if form}
        self._emulator = Emulator(program, list(self._probes.values()))

    def closed_loop(self) -> ClosedLoop:
        return ClosedLoop.of(self._emulator, self._program)

    def __call__(self, inputs: Sequence[ArrayLike], loop: ClosedLoop) -> list[Array]:
        """The loop supplies the state, unless the call does."""
        rows = list(zip(self._properties.inputs, self._input_encodings, strict=True))
        unwired = [row for row in rows if row[0].name not in loop.state]
        if len(inputs) not in (len(rows), len(unwired)):
            names = ", ".join(layer.name for layer, _ in rows)
            otherwise = f", or {len(unwired)} without its state" if loop.state else ""
            raise InputError(
                f"The model takes {counted(len(rows), 'input')} ({names}){otherwise}, "
                f"not {len(inputs)}."
            )
        given = zip(rows if len(inputs) == len(rows) else unwired, inputs, strict=True)
        feed = {
            layer.name: self._feed(layer, _fitted(layer, values), encoding)
            for (layer, encoding), values in given
        }
        loop.state = {name: feed.get(name, carried) for name, carried in loop.state.items()}
        results = loop(feed)
        outputs = [self._stored(layer, results) for layer in self._properties.outputs]
        if self._output_encodings is None:
            return outputs
        ranged = zip(outputs, self._properties.outputs, self._output_encodings, strict=True)
        return [_real(values, encoding or layer.encoding) for values, layer, encoding in ranged]

    def _feed(self, layer: PortLayer, values: Array, encoding: ops.Encoding | None) -> Array:
        port = self._program.buffers[layer.name]
        if values.dtype.name in _FLOATS and (encoding := encoding or port.encoding):
            values = encoding.nearest(values)
        if values.dtype.name in _FLOATS or port.dtype == layer.dtype:
            return values.astype(port.dtype)
        # The program starts from reals, so give it those in the middle of each integer's step.
        step = self._quantizers[layer.name]
        gain, offset = (along(each, step.axis, values.ndim) for each in (step.gain, step.offset))
        centred = values.astype(np.float64) - self._program.encoding(step.outputs[0]).zero_point
        return np.asarray((centred + 0.5) / gain - offset, np.float32)

    def _stored(self, layer: PortLayer, results: dict[str, Array]) -> Array:
        values = results[self._probes.get(layer.name, layer.name)]
        if layer.encoding and values.dtype.name in _FLOATS:
            return layer.encoding.nearest(values)
        return values


def _real(values: Array, encoding: ops.Encoding | None) -> Array:
    if encoding is None:
        return values
    return (values.astype(np.float32) - encoding.zero_point) * np.float32(encoding.scale)


def _fitted(layer: PortLayer, given: ArrayLike) -> Array:
    values = np.asarray(given)
    takes_floats = layer.encoding is not None or layer.dtype in _FLOATS
    types = dict.fromkeys((layer.dtype, *(_FLOATS if takes_floats else ())))
    if values.dtype.name not in types:
        raise InputError(
            f"Input '{layer.name}' is {values.dtype.name}, but must be {' or '.join(types)}."
        )
    if (1,) * (len(layer.size) - values.ndim) + values.shape != layer.size:
        is_batch = values.ndim > 1 and values.shape[1:] in (layer.size, layer.size[1:])
        advice = " The batch must be 1: pass one sample a call." * (is_batch and len(values) != 1)
        raise InputError(
            f"Input '{layer.name}' has the size {values.shape}, but must have {layer.size}, "
            f"or that without leading ones.{advice}"
        )
    if layer.encoding and np.isnan(values).any():
        raise InputError(f"Input '{layer.name}' holds NaN, which cannot be quantized.")
    return values.reshape(layer.size)
