"""Operators that pick or set parts of a tensor: Slice, Split, Gather and the scatters."""

import numpy as np

from npu_workbench.base.arrays import shape_text
from npu_workbench.model.operators import axis_of
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import SCATTERS
from npu_workbench.targets.tidl.importer.site import (
    MOST_AXES,
    NO_SUCH_LIMIT,
    C,
    TidlSite,
    W,
    varying_axes,
)
from npu_workbench.targets.tidl.releases import LINE_11_00, LINE_11_02
from npu_workbench.targets.tidl.rules.reductions import off_axis
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

_SLICES = ("Slice", "Split")
_ONLY_FOR_TFLITE = "The importer's code for 11_02 asks this only of TFLite models."
_LEADING_ONES = "All axes before the gathered one have size 1."

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *_SLICES,
    limit="The bounds, axes and steps are constants.",
    source=OPERATORS,
    remedy="Export the model with static shapes.",
)
def slice_bounds(site: TidlSite) -> str | None:
    return site.computed(1, 2, 3, 4)


@RULES.rule(
    "Slice",
    limit="A Slice cuts one axis.",
    source=IMPORTER,
    remedy="Use one Slice for each axis.",
    other_reading=NO_SUCH_LIMIT,
)
def slice_axes(site: TidlSite) -> str | None:
    count = len(_sliced_axes(site))
    return f"It names {count} axes." if count > 1 else None


@RULES.rule(
    "Slice",
    limit="The step is 1, except in patch merging.",
    source=OPERATORS,
    remedy="Use Gather, or a strided 1×1 MaxPool.",
)
def slice_step(site: TidlSite) -> str | None:
    steps = site.node.argument("steps") or ()
    return f"The steps are {list(steps)}." if any(step != 1 for step in steps) else None


@RULES.rule(
    *_SLICES,
    limit=f"The outermost of {MOST_AXES} axes is the batch, which cannot be cut.",
    source=OPERATORS,
    remedy="Merge two of the axes first.",
)
def slice_batch(site: TidlSite) -> str | None:
    return "It cuts that axis." if -MOST_AXES in _sliced_axes(site) else None


@RULES.rule(
    *_SLICES,
    limit="TI's table asks for an input of four axes, with a batch of 1.",
    source=OPERATORS,
    remedy="Compile to find out, or reshape to 1×C×H×W around it.",
    other_reading=_ONLY_FOR_TFLITE,
    tools=[LINE_11_02],
)
def slice_input(site: TidlSite) -> str | None:
    shape = site.source.shape
    return None if len(shape) == 4 and shape[0] == 1 else f"The input is {shape_text(shape)}."


@RULES.rule(
    *_SLICES,
    limit="The input has at most four axes, with a batch of 1.",
    source=OPERATORS_11_00,
    remedy="Reshape to 1×C×H×W around it.",
    other_reading=_ONLY_FOR_TFLITE,
    tools=[LINE_11_00],
)
def slice_early_input(site: TidlSite) -> str | None:
    shape = site.source.shape
    return None if shape[:C] in ((), (1,)) else f"The input is {shape_text(shape)}."


@RULES.rule(
    "Gather",
    limit="The data is variable and has at least two axes; the indices have at most one.",
    source=OPERATORS,
    remedy="Flatten the indices and reshape the result. Look up embeddings before the model.",
)
def gather_operands(site: TidlSite) -> str | None:
    data, indices = site.node.inputs
    if data.is_constant:
        return "The data is a constant."
    if data.rank < 2 or indices.rank > 1:
        return f"The data is {shape_text(data.shape)} and the indices {shape_text(indices.shape)}."
    return None


@RULES.rule(
    "Gather",
    limit=_LEADING_ONES,
    source=OPERATORS,
    remedy="Transpose that axis to the front, and back afterwards.",
)
def gather_axis(site: TidlSite) -> str | None:
    return None if _gathers_a_range(site) else _leading_sizes(site)


@RULES.rule(
    "Gather",
    limit=_LEADING_ONES,
    source=OPERATORS,
    remedy="Use a Slice: the indices are consecutive.",
    other_reading="The importer's code waives this for consecutive constant indices.",
)
def gather_range(site: TidlSite) -> str | None:
    return _leading_sizes(site) if _gathers_a_range(site) else None


@RULES.rule(
    *SCATTERS,
    limit="Constant data is all zeros, and the updates have one channel.",
    source=OPERATORS,
    remedy="Scatter each channel into zeros, and add the data afterwards.",
)
def scatter_operands(site: TidlSite) -> str | None:
    data, _, updates = site.node.inputs
    if data.is_constant and data.contents.any():
        return "The constant data is not zero."
    return f"The updates have {updates.shape[C]} channels." if C in varying_axes(updates) else None


@RULES.rule(
    "ScatterElements",
    limit="It scatters along the last axis, without a reduction.",
    source=OPERATORS,
    remedy="Transpose that axis to the end, or use ScatterND, which can add.",
)
def scatter_elements_form(site: TidlSite) -> str | None:
    return off_axis(site, W) or site.unless(reduction="none")


@RULES.rule(
    "ScatterND",
    limit="It writes whole rows, so an index has fewer entries than the data has axes. "
    "It does not multiply.",
    source=OPERATORS,
    remedy="Give the data a last axis of size 1. To multiply, scatter the factors and use Mul.",
)
def scatter_nd_form(site: TidlSite) -> str | None:
    if site.node.argument("reduction") == "mul":
        return "Its reduction is mul."
    entries, rank = site.node.inputs[1].shape[-1], site.source.rank
    return f"An index has {entries} entries for {rank} axes." if entries >= rank else None


def _sliced_axes(site: TidlSite) -> list[int]:
    node, rank = site.node, site.source.rank
    if node.op == "Split":
        return [axis_of(node)]
    axes = node.argument("axes", range(len(node.argument("starts") or ())))
    return [axis % rank - rank for axis in axes or ()]


def _leading_sizes(site: TidlSite) -> str | None:
    leading = site.source.shape[: axis_of(site.node)]
    return f"They are {shape_text(leading)}." if any(size > 1 for size in leading) else None


def _gathers_a_range(site: TidlSite) -> bool:
    indices = site.node.inputs[1]
    if not indices.is_constant or axis_of(site.node) < C:
        return False
    return bool((np.diff(indices.contents.reshape(-1)) == 1).all())
