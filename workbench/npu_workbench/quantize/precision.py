"""Which tensors and weights take 16 bits, and which tensors may have a zero point."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from npu_workbench.base.errors import unknown_name
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, WEIGHTED, Kind, Layer
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS, WIDE_BITS, Scheme

HEADROOM = 2
"""One of a delicate tensor's 16 bits is well spent on values that calibration did not reach."""
_ADDITIVE = frozenset({Kind.SUM, Kind.SCALE, Kind.MOVE, Kind.CONCAT})


@dataclass(frozen=True)
class Precision:
    scheme: Scheme
    wide_weights: frozenset[str]
    """Every tensor written inside a layer with wide weights, so that it can be fused anew."""
    wide_tensors: frozenset[str]
    chosen_tensors: frozenset[str] = frozenset()
    """The wide tensors that the user asked for."""
    delicate_tensors: frozenset[str] = frozenset()
    """Those that are wide because 8 bits would not do. The others were pulled in."""
    copied_tensors: frozenset[str] = frozenset()
    """The delicate tensors that some layer reads a narrow copy of."""

    def weight_bits(self, layer: Layer) -> int:
        return WIDE_BITS if layer.name in self.wide_weights else self.scheme.weight_bits

    def tensor_bits(self, tensor: Tensor) -> int:
        return WIDE_BITS if tensor.name in self.wide_tensors else self.scheme.activation_bits

    def is_pulled_in(self, tensor: Tensor) -> bool:
        """Whether a tensor is wide only because a neighbour cannot change width."""
        has_reason = tensor.name in self.chosen_tensors or tensor.name in self.delicate_tensors
        return tensor.name in self.wide_tensors and not has_reason

    def widest(self, layer: Layer) -> int:
        tensors = layer.inputs + layer.outputs
        return max(self.weight_bits(layer), *map(self.tensor_bits, tensors))


def plan_precision(
    layers: Sequence[Layer], scheme: Scheme, outputs: Sequence[Tensor] = ()
) -> Precision:
    """`outputs` are the model's, of which some may be state."""

    def listed(names: Iterable[str]) -> list[Layer]:
        found = layers_named(names, layers)
        return [layer for layer in found if layer.head.op not in FLOAT_OUTPUT_OPS]

    widened = listed(scheme.wide_outputs)
    weighted = listed(scheme.wide_weights) + widened
    rigid = [layer for layer in layers if not scheme.changes_width(layer)]
    chosen = _written_in(widened)
    delicate = copied = frozenset[str]()
    if scheme.widens_itself:
        writers, readers = _narrow_layers(layers, scheme)
        narrowly, widely = (_read_in(each) for each in (readers, set(layers) - set(readers)))
        idle = narrowly - widely - {tensor.name for tensor in outputs}
        delicate = _moved_on(_delicate(layers, outputs) - _written_in(writers) - idle, layers)
        copied = delicate & narrowly
    wide = _spread(chosen | delicate, rigid)
    return Precision(scheme, _written_in(weighted), wide, chosen, delicate, copied)


def _narrow_layers(layers: Sequence[Layer], scheme: Scheme) -> tuple[list[Layer], list[Layer]]:
    """Those that write no more than the scheme's own width, and those that read no more."""
    if not scheme.narrow_kinds:
        return [], []
    branches = {layer.name for layer in layers if layer.kind is Kind.CONV and scheme.residual_bits}
    writers = [
        layer
        for layer in layers
        if layer.kind in scheme.narrow_kinds
        or (layer.kind is Kind.SUM and branches & {tensor.name for tensor in layer.inputs})
    ]
    # The model for the accelerator's compiler holds a table's every entry.
    return writers, writers + [each for each in layers if each.kind in (Kind.TABLE, Kind.SOFTMAX)]


def _delicate(layers: Sequence[Layer], outputs: Sequence[Tensor]) -> frozenset[str]:
    """Those whose rounding errors add up over time or depth, or are magnified by their reader."""
    producers = {tensor.name: layer for layer in layers for tensor in layer.outputs}
    read = _read_in(layers)

    def feeding(tensors: Iterable[Tensor], kinds: Container[Kind]) -> set[str]:
        """The tensors, and what reaches them through layers of these kinds."""
        reached, pending = set[str](), [tensor.name for tensor in tensors]
        while pending:
            layer = producers.get(name := pending.pop())
            if name not in reached and not (layer and layer.kind is Kind.EMBEDDING):
                reached.add(name)
                pending += [t.name for t in layer.inputs] if layer and layer.kind in kinds else []
        return reached

    seeds: list[Tensor] = []
    for layer in layers:
        if layer.kind in (Kind.NORM, Kind.QUOTIENT):
            seeds += layer.inputs
    inner = [layer for layer in layers if layer.kind is Kind.SOFTMAX and layer.name in read]
    looping = [layer for layer in layers if layer.kind in (Kind.RECURRENT, Kind.MAGNITUDE)]
    for layer in (*inner, *looping, *_carrying_state(layers, outputs)):
        seeds += layer.inputs + layer.outputs
    delicate = feeding(seeds, _ADDITIVE)
    # A spectrum spans the range of its signal's loudness too.
    spectra = (t for layer in layers if layer.kind is Kind.MAGNITUDE for t in layer.inputs)
    delicate |= feeding(spectra, _ADDITIVE | WEIGHTED)
    passing = [layer for layer in layers if layer.kind in {*VALUE_PRESERVING, Kind.CONCAT}]
    return _spread(delicate, passing)


def _moved_on(wide: frozenset[str], layers: Sequence[Layer]) -> frozenset[str]:
    """A move keeps the width that it is given, whoever reads its result."""
    reached = set(wide)
    for layer in layers:
        if layer.kind is Kind.MOVE and not reached.isdisjoint(_read_in([layer])):
            reached |= _written_in([layer])
    return frozenset(reached)


def _carrying_state(layers: Sequence[Layer], outputs: Sequence[Tensor]) -> list[Layer]:
    """The layers of spelled-out cells: between one of several inputs and an output of its shape.

    Precision is planned before any data tells how the state is wired, so the shapes must do.
    """
    written = {tensor.name for layer in layers for tensor in layer.outputs}
    inputs = {t.name: t for layer in layers for t in layer.inputs if t.name not in written}
    carrying: list[Layer] = []
    for state in inputs.values() if len(inputs) > 1 else ():
        after, reached = [], {state.name}
        for layer in layers:
            if any(tensor.name in reached for tensor in layer.inputs):
                after.append(layer)
                reached.update(tensor.name for tensor in layer.outputs)
        needed = {tensor.name for tensor in outputs if tensor.shape == state.shape}
        between = []
        for layer in reversed(after):
            if any(tensor.name in needed for tensor in layer.outputs):
                between.append(layer)
                needed.update(tensor.name for tensor in layer.inputs)
        if state.rank < 4 or any(layer.kind is Kind.PRODUCT for layer in between):
            carrying += between
    return carrying


def layers_named(names: Iterable[str], layers: Sequence[Layer]) -> list[Layer]:
    """A layer answers to its output tensor, and to the name or output of any of its nodes."""
    known = {node.name: layer for layer in layers for node in layer.nodes if node.name}
    known |= {t.name: layer for layer in layers for node in layer.nodes for t in node.writes}
    found = []
    for name in names:
        # Vendors' configuration files also separate names by spaces.
        for word in [name] if name in known else name.split():
            if word not in known:
                raise unknown_name("layer", word, known)
            found.append(known[word])
    return found


def symmetric_tensors(
    layers: Sequence[Layer], scheme: Scheme, inputs: Sequence[Tensor] = ()
) -> frozenset[str]:
    passing = [layer for layer in layers if layer.kind in VALUE_PRESERVING]
    refused = [
        tensor.name
        for layer in layers
        if layer.kind not in VALUE_PRESERVING and not scheme.takes_zero_points(layer)
        for tensor in layer.inputs + layer.outputs
    ]
    if scheme.symmetric_inputs:
        refused += [tensor.name for tensor in inputs]
    return _spread(refused, passing)


def _read_in(layers: Iterable[Layer]) -> frozenset[str]:
    return frozenset(tensor.name for layer in layers for tensor in layer.inputs)


def _written_in(layers: Iterable[Layer]) -> frozenset[str]:
    return frozenset(t.name for layer in layers for node in layer.nodes for t in node.writes)


def _spread(seeds: Iterable[str], through: Sequence[Layer]) -> frozenset[str]:
    """The seeds, and every tensor that a chain of the given layers ties to one of them."""
    tied: dict[str, list[str]] = defaultdict(list)
    for layer in through:
        names = [tensor.name for tensor in layer.inputs + layer.outputs]
        for name in names:
            tied[name] += names
    reached = set(seeds)
    pending = list(reached)
    while pending:
        fresh = set(tied[pending.pop()]) - reached
        reached |= fresh
        pending += fresh
    return frozenset(reached)
