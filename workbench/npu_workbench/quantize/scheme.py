"""How a target quantizes. Each target fills these records in from its settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Kind, Layer, Side, fuse
from npu_workbench.model.operators import is_depthwise

WIDE_BITS = 16
MOST_REFINE_SAMPLES = 512
FLOAT_OUTPUT_OPS = ("Softmax", "LogSoftmax")
"""These have no weights and answer in float, so no width applies to them."""


def never(_: Layer) -> bool:
    return False


def always(_: Layer) -> bool:
    return True


@dataclass(frozen=True)
class Calibration:
    """How ranges and biases are drawn from the data."""

    frames: int | None = None
    """How many samples are used, spread over the data. None is all."""
    averages_ranges: bool = False
    """Use the mean of each frame's minimum and maximum, not the extremes. Inputs never do."""
    tail: float = 0.0
    """The share of each frame's values that is dropped from each end before averaging."""
    widening: float = 0.0
    """The share by which an end of a range moves out whenever a frame goes beyond it."""
    bias_iterations: int = 0
    bias_rate: float = 0.05
    """The share of a channel's mean error that each iteration moves into its bias."""
    range_advice: str = ""
    """What to change when averaged ranges cut off much of a tensor."""
    refines: bool = False
    """Refine chooses ranges, weights and biases, in place of the target's own method."""
    follows_refine: bool = False
    """The vendor's tool takes Refine's result as a float model, and calibrates it by the above."""


REFINING = Calibration(frames=MOST_REFINE_SAMPLES, refines=True)


@dataclass(frozen=True)
class Scheme:
    multiplier_bits: int
    """The width of the requantize multiplier. With 1 bit, requantizing is a shift."""
    per_channel: bool
    calibration: Calibration = field(default_factory=Calibration)
    per_channel_depthwise: bool = False
    """Depthwise convolutions have a weight scale per channel, even if other layers do not."""
    weight_bits: int = 8
    activation_bits: int = 8
    power_of_two_scales: bool = False
    always_signed: bool = False
    """Every activation is signed, as the kernels have no unsigned form."""
    full_weight_range: bool = False
    """The largest weight maps to 2^(bits-1) and saturates, rather than to one less."""
    weight_limit: Callable[[Array, int], float] | None = None
    """The magnitude at which to clip a layer's weights, given them and their width."""
    least_shift: int = 0
    greatest_shift: int = 52
    offset_bits: int = 32
    """Layers with a 16-bit operand get a few more."""
    rounds_in_offset: bool = False
    follows_litert: bool = False
    """Round as LiteRT's reference kernels do, and keep to the scales that TFLite fixes."""
    normalisation_bits: int | None = None
    """If set, a scale and shift on an input folds into its Quantize, with a gain this wide."""
    residual_bits: int | None = None
    """If set, a 1×1 convolution before a sum writes this wide, on the other operand's grid."""
    takes_zero_points: Callable[[Layer], bool] = never
    """A tensor is asymmetric only if every layer that computes or reads it allows that."""
    changes_width: Callable[[Layer], bool] = always
    """Other layers have one width for all their inputs and outputs."""
    fuses: Callable[[Layer], bool] = never
    """Which spelled-out formulas, such as SiLU and LayerNorm, run as one layer."""
    widens_itself: bool = False
    """The quantizer gives 16 bits to the tensors that need them, such as recurrent state."""
    narrow_kinds: frozenset[Kind] = frozenset()
    """An accelerator runs these, so they never write such a tensor, and read a narrow copy."""
    falls_back_in_float: bool = False
    symmetric_inputs: bool = False
    expects_quantized: str = ""
    """The setting, if any, by which the user said that the model is already quantized."""
    wide_weights: tuple[str, ...] = ()
    """Layers whose weights take 16 bits, as the user named them."""
    wide_outputs: tuple[str, ...] = ()
    """Layers whose weights and output take 16 bits, as the user named them."""

    def layers_of(self, graph: Graph, side: Side = lambda _: None) -> tuple[Layer, ...]:
        return fuse(graph, side, self.fuses)

    def for_layer(self, layer: Layer) -> "Scheme":
        if self.per_channel_depthwise and layer.kind is Kind.CONV and is_depthwise(layer.head):
            return replace(self, per_channel=True)
        return self

    @property
    def unrestricted(self) -> "Scheme":
        """For an op that is no accelerator's own, and so has none of its limits."""
        return Scheme(multiplier_bits=31, per_channel=self.per_channel)

    @property
    def largest_multiplier(self) -> int:
        return (1 << self.multiplier_bits) - 1
