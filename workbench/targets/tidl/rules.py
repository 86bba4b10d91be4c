"""What TIDL accepts. It right-aligns shapes: W is axis -1, H is -2 and C is -3 at any rank."""

from dataclasses import dataclass

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import (
    POOLS,
    RESHAPES,
    axis_of,
    clip_bounds,
    is_depthwise,
    window_of,
)
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS

W, H, C = -1, -2, -3
MOST_AXES = 6
LARGEST_GLOBAL_POOL = 1024
ELEMENT_WISE = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum")
SUPPORTED = frozenset(
    {"Conv", "GlobalAveragePool", "Gemm", "MatMul", "Softmax", "BatchNormalization", "Concat"}
    | {"Transpose", "Clip", "Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"}
    | {*ELEMENT_WISE, *POOLS, *RESHAPES}
)


@dataclass(frozen=True)
class Site:
    node: Node


BOOK = Rulebook[Site]("tidl")


@BOOK.rule(
    limit="TIDL needs every size at compile time.",
    source=IMPORTER,
    remedy="Cut the model before this node, or export it with static shapes.",
)
def static_shapes(site: Site) -> str | None:
    return None if site.node.is_static else "A shape here depends on the data."


@BOOK.rule(
    limit="Only the operators in TI's table are offloaded.",
    source=OPERATORS,
    remedy="Express it with supported operators, or cut the model here.",
)
def operator(site: Site) -> str | None:
    return None if site.node.op in SUPPORTED else f"TIDL has no layer for {site.node.op}."


@BOOK.rule(
    limit="A subgraph needs a node that computes.",
    source=IMPORTER,
    remedy="Nothing is lost: reshaping costs no time. It joins a neighbour that is offloaded.",
)
def compute_node(site: Site) -> str | None:
    return "It would be in a subgraph that only reshapes." if site.node.op in RESHAPES else None


@BOOK.rule(
    *SUPPORTED,
    limit=f"Tensors have at most {MOST_AXES} axes.",
    source=OPERATORS,
    remedy="Merge neighbouring axes before this node.",
)
def rank(site: Site) -> str | None:
    found = max(tensor.rank for tensor in site.node.variables + site.node.writes)
    return f"A tensor has {found} axes." if found > MOST_AXES else None


@BOOK.rule(
    "Conv",
    limit="Kernels are 1×1, 2×2, 3×3, 5×5 or 7×7 at stride 1, or at stride 2 undilated; "
    "1×k or k×1 for k of 3, 5 or 7 at stride 1; or N×N patches at stride N.",
    source=IMPORTER,
    remedy="Use a listed kernel: zero-extend an even one, or stack smaller ones.",
)
def conv_kernel(site: Site) -> str | None:
    window = window_of(site.node)
    kernel, stride = window.kernel, window.strides[0]
    if len(kernel) == 2 and len(set(window.strides)) == 1:
        is_square = kernel[0] == kernel[1]
        is_plain = stride == 1 or (stride == 2 and not window.is_dilated)
        is_listed = is_square and kernel[0] in (1, 2, 3, 5, 7) and is_plain
        is_line = min(kernel) == 1 and max(kernel) in (3, 5, 7) and stride == 1
        is_patch = is_square and kernel[0] == stride >= 3 and not any(window.pads)
        if is_listed or is_line or (is_patch and not is_depthwise(site.node)):
            return None
    return f"The kernel is {window}."


@BOOK.rule(
    *POOLS,
    limit="Pools are 2×2 at stride 2, or 3×3 at stride 1 or 2.",
    source=IMPORTER,
    remedy="Use a cascade of 3×3 and 2×2 pools.",
)
def pool_kernel(site: Site) -> str | None:
    window = window_of(site.node)
    return None if str(window) in ("2×2 s2", "3×3 s1", "3×3 s2") else f"The window is {window}."


@BOOK.rule(
    "GlobalAveragePool",
    limit=f"The plane holds at most {LARGEST_GLOBAL_POOL} values.",
    source=OPERATORS,
    remedy="Average in two steps, or as a matrix product.",
)
def global_pool_area(site: Site) -> str | None:
    area = site.node.inputs[0].size // site.node.output.size
    return f"It averages {area} values." if area > LARGEST_GLOBAL_POOL else None


@BOOK.rule(
    *ELEMENT_WISE,
    limit="An element-wise layer has exactly two inputs.",
    source=OPERATORS,
    remedy="Chain nodes of two inputs.",
)
def two_operands(site: Site) -> str | None:
    return None if len(site.node.inputs) == 2 else f"It has {len(site.node.inputs)} inputs."


@BOOK.rule(
    "Gemm",
    limit="Gemm needs alpha = beta = 1 and transA = 0.",
    source=OPERATORS,
    remedy="Multiply alpha into the weights and beta into the bias.",
)
def gemm_form(site: Site) -> str | None:
    plain = {"alpha": 1, "beta": 1, "transA": 0}
    odd = [
        f"{k} is {site.node.argument(k):g}"
        for k, v in plain.items()
        if site.node.argument(k, v) != v
    ]
    return f"Its {' and '.join(odd)}." if odd else None


@BOOK.rule(
    "Softmax",
    limit="Softmax runs along the last axis or the one before it.",
    source=OPERATORS,
    remedy="Transpose that axis to the end, and back afterwards.",
)
def softmax_axis(site: Site) -> str | None:
    return None if axis_of(site.node) in (W, H) else f"The axis is {axis_of(site.node)}."


@BOOK.rule(
    "Concat",
    limit="Concat runs along one of the last three axes.",
    source=OPERATORS,
    remedy="Transpose that axis to the channels, and back afterwards.",
)
def concat_axis(site: Site) -> str | None:
    return None if axis_of(site.node) in (W, H, C) else f"The axis is {axis_of(site.node)}."


@BOOK.rule(
    "Clip",
    limit="Clip needs constant bounds with min ≤ 0 < max.",
    source=OPERATORS,
    remedy="Shift the values so that the range holds zero.",
)
def clip_range(site: Site) -> str | None:
    if (bounds := clip_bounds(site.node)) is None:
        return "Its bounds are computed at run time."
    return None if bounds[0] <= 0 < bounds[1] else f"It clips to {bounds[0]:g} … {bounds[1]:g}."
