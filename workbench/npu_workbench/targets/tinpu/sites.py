"""A network as TI's compiler sees it: layers of the NPU's kinds, and whatever is left."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import cached_property

from npu_workbench.base.geometry import Window
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Kind, Layer, residual_of
from npu_workbench.model.operators import is_depthwise, window_of
from npu_workbench.model.quantized.integer_form import (
    IntegerLayer,
    Rescale,
    integer_form,
    narrowest_width,
)
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.settings.options import Choice
from npu_workbench.targets.target import Candidate

RESIDUAL_SPAN = (-512, 511)

TYPE = Choice(
    key="type",
    label="Run on",
    help="Where TI's compiler puts the layers that it recognises. The results are the same.",
    default="hard",
    choices={"hard": "the NPU", "soft": "the CPU only"},
    affects_placement=True,
)


class NpuKind(StrEnum):
    FCONV = "FCONV"
    GCONV = "GCONV"
    DWCONV = "DWCONV"
    PWCONV = "PWCONV"
    PWCONVRES = "PWCONVRES"
    TCONV = "TCONV"
    FC = "FC"
    AVGPOOL = "AVGPOOL"
    MAXPOOL = "MAXPOOL"


class Form(Enum):
    FLOAT = auto()
    """Judged as the workbench would export it."""
    INTEGER = auto()
    """Judged as it stands."""
    QDQ = auto()


@dataclass(frozen=True)
class NpuSite:
    layer: Layer
    kind: NpuKind | None
    form: Form
    candidate: Candidate
    residual: Layer | None = None
    """The sum that a PWCONVRES takes in."""
    is_copy: bool = False
    """Part of the copying by which the CPU fills and empties the NPU's buffers."""

    @property
    def graph(self) -> Graph:
        return self.candidate.graph

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.layer.nodes + (self.residual.nodes if self.residual else ())

    @property
    def last(self) -> Layer:
        return self.residual or self.layer

    @property
    def source(self) -> Tensor:
        return self.layer.inputs[0]

    @property
    def rescale(self) -> Rescale | None:
        return self.layer.rescale if isinstance(self.layer, IntegerLayer) else None

    @property
    def weight_bits(self) -> int:
        if isinstance(self.layer, IntegerLayer) and self.layer.weights is not None:
            return narrowest_width(self.layer.weights)
        return self.candidate.precision.weight_bits(self.layer)

    @cached_property
    def window(self) -> Window:
        return window_of(self.layer.head)

    @property
    def kernel(self) -> tuple[int, int]:
        """Height and width. A time series lies along the height."""
        height, width, *_ = (*self.window.kernel, 1)
        return height, width

    @property
    def strides(self) -> tuple[int, int]:
        down, across, *_ = (*self.window.strides, 1)
        return down, across

    @property
    def is_global(self) -> bool:
        if self.form is Form.INTEGER:
            return self.layer.head.op != "AveragePool"
        return self.window.kernel == self.source.shape[2:] and not any(self.window.pads)


def sites_of(candidate: Candidate) -> list[NpuSite]:
    """In running order."""
    if is_qdq(candidate.graph):
        return [NpuSite(layer, None, Form.QDQ, candidate) for layer in candidate.layers]
    exported = integer_form(candidate.graph)
    form = Form.INTEGER if exported else Form.FLOAT
    sites: dict[str, NpuSite] = {}
    for layer in exported or candidate.layers:
        is_matched = form is Form.FLOAT or isinstance(layer, IntegerLayer)
        site = NpuSite(layer, npu_kind(layer) if is_matched else None, form, candidate)
        operands = (sites[tensor.name] for tensor in layer.inputs if tensor.name in sites)
        if is_matched and (branch := next((s for s in operands if _takes_in(s, layer)), None)):
            site = replace(sites.pop(branch.layer.name), kind=NpuKind.PWCONVRES, residual=layer)
        sites[layer.name] = site
    return _with_copies_marked(list(sites.values()))


def npu_kind(layer: Layer) -> NpuKind | None:
    match layer.kind:
        case Kind.CONV if is_depthwise(layer.head):
            return NpuKind.DWCONV
        case Kind.CONV if max(layer.head.inputs[1].shape[2:]) == 1:
            return NpuKind.PWCONV
        case Kind.CONV:
            return NpuKind.FCONV if layer.inputs[0].shape[1] == 1 else NpuKind.GCONV
        case Kind.DECONV:
            return NpuKind.TCONV
        case Kind.DENSE:
            return NpuKind.FC
        case Kind.AVERAGE:
            return NpuKind.AVGPOOL
        case Kind.MAX_POOL:
            return NpuKind.MAXPOOL
    return None


def _takes_in(site: NpuSite, total: Layer) -> bool:
    """Whether a layer and the sum after it are one PWCONVRES."""
    branch = site.layer
    if site.kind is not NpuKind.PWCONV or not residual_of(branch, total, site.graph):
        return False
    if isinstance(branch, IntegerLayer) and isinstance(total, IntegerLayer):
        return branch.span == RESIDUAL_SPAN and total.rescale is None
    return not branch.is_clamped


def _with_copies_marked(sites: list[NpuSite]) -> list[NpuSite]:
    """Mark the Pads ahead of the NPU's layers, and the Slices behind, that only fit channels."""
    computed: set[str] = set()
    for site in sites:
        if site.kind or any(tensor.name in computed for tensor in site.layer.inputs):
            computed.update(tensor.name for tensor in site.last.outputs)
    needed: set[str] = set()
    for site in reversed(sites):
        if site.kind or any(tensor.name in needed for tensor in site.last.outputs):
            needed.update(tensor.name for node in site.nodes for tensor in node.variables)

    def is_at_an_end(site: NpuSite) -> bool:
        ends = (site.layer.head.op, site.layer.name in computed, site.layer.name in needed)
        return ends in (("Pad", False, True), ("Slice", True, False))

    return [
        replace(s, is_copy=True) if is_at_an_end(s) and _changes_channels(s) else s for s in sites
    ]


def _changes_channels(site: NpuSite) -> bool:
    if site.layer.kind is not Kind.MOVE:
        return False
    before, after = site.source.shape, site.layer.output.shape
    return (before[0], before[2:]) == (after[0], after[2:])
