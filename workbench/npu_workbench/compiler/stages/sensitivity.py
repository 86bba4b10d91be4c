"""The stage that finds where the error comes from."""

from collections.abc import Sequence

from npu_workbench.analysis.accuracy.score import Split
from npu_workbench.analysis.sensitivity.blame import measure_layers, sample_indices
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Layer
from npu_workbench.program.program import Program
from npu_workbench.tasks.tail import find_tail

_TAIL_SHARE = 0.25


def find_layer_errors(
    network: Graph,
    layers: Sequence[Layer],
    program: Program,
    samples: Samples,
    split: Split,
    tick: Tick,
) -> LayerErrors:
    """Each step starts from the float model's state."""
    indices = sample_indices(network, layers, len(samples))
    errors = measure_layers(network, layers, program, samples, indices, tick)
    tail = find_tail(network)
    decoding = {tensor.name for node in tail.nodes for tensor in node.writes}
    of_tail = sum(layer.at_output for layer in errors if layer.name in decoding)
    is_to_blame = of_tail > _TAIL_SHARE * sum(layer.at_output for layer in errors)
    return LayerErrors(errors, len(indices), split, tail.cut if is_to_blame else ())
