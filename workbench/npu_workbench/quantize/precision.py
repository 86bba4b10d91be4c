"""Which tensors and weights take 16 bits, and which tensors may have a zero point."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from npu_workbench.base.errors import unknown_name
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, Layer
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS, WIDE_BITS, Scheme


@dataclass(frozen=True)
class Precision:
    scheme: Scheme
    wide_weights: frozenset[str]
    """Every tensor written inside a layer with wide weights, so that it can be fused anew."""
    wide_tensors: frozenset[str]
    chosen_tensors: frozenset[str] = frozenset()
    """The wide tensors that the user asked for. The others were pulled in by these."""

    def weight_bits(self, layer: Layer) -> int:
        return WIDE_BITS if layer.name in self.wide_weights else self.scheme.weight_bits

    def tensor_bits(self, tensor: Tensor) -> int:
        return WIDE_BITS if tensor.name in self.wide_tensors else self.scheme.activation_bits

    def is_pulled_in(self, tensor: Tensor) -> bool:
        """Whether a tensor is wide only because a neighbour cannot change width."""
        return tensor.name in self.wide_tensors and tensor.name not in self.chosen_tensors

    def widest(self, layer: Layer) -> int:
        tensors = layer.inputs + layer.outputs
        return max(self.weight_bits(layer), *map(self.tensor_bits, tensors))


def plan_precision(layers: Sequence[Layer], scheme: Scheme) -> Precision:
    def listed(names: Iterable[str]) -> list[Layer]:
        found = layers_named(names, layers)
        return [layer for layer in found if layer.head.op not in FLOAT_OUTPUT_OPS]

    widened = listed(scheme.wide_outputs)
    weighted = listed(scheme.wide_weights) + widened
    rigid = [layer for layer in layers if not scheme.changes_width(layer)]
    chosen = _written_in(widened)
    return Precision(scheme, _written_in(weighted), _spread(chosen, rigid), chosen)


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
