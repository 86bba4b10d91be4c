"""Operators that pick or set parts of a tensor: Slice, Split, Gather and the scatters."""

import numpy as np

from npu_workbench.base.arrays import shape_text
from npu_workbench.model.operators import axis_of
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import SCATTERS
from npu_workbench.targets.tidl.importer.site import (
    MOST_AXES,
    C,
    TidlSite,
    W,
    varying_axes,
)
from npu_workbench.targets.tidl.releases import LINE_11_02
from npu_workbench.targets.tidl.rules.reductions import off_axis
from npu_workbench.targets.tidl.sources import IMPORTER, LATER_IMPORTER, OPERATORS

_SLICES = ("Slice", "Split")
_STEP_OF_ONE = "The step is 1, except in patch merging."
_WITHOUT_STEPS = "Use Gather, or a strided 1×1 MaxPool."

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
)
def slice_axes(site: TidlSite) -> str | None:
    count = len(_sliced_axes(site))
    return f"It names {count} axes." if count > 1 else None


@RULES.rule(
    "Slice",
    limit="From opset 10 on, a Slice must name its axis.",
    source=IMPORTER,
    remedy="Give it the axes input.",
)
def slice_unnamed_axis(site: TidlSite) -> str | None:
    return (
        "It has no axes input." if site.node.opset >= 10 and not site.node.input(3).name else None
    )


@RULES.rule("Slice", limit=_STEP_OF_ONE, source=IMPORTER, remedy=_WITHOUT_STEPS)
def slice_step(site: TidlSite) -> str | None:
    return None if site.run.is_past_source else _steps(site)


@RULES.rule(
    "Slice",
    limit=_STEP_OF_ONE,
    source=LATER_IMPORTER,
    remedy=_WITHOUT_STEPS,
    other_reading="A later state of the importer takes steps; its release is not known.",
    tools=[LINE_11_02],
)
def slice_later_step(site: TidlSite) -> str | None:
    return _steps(site) if site.run.is_past_source else None


@RULES.rule(
    *_SLICES,
    limit=f"The outermost of {MOST_AXES} axes is the batch, which cannot be cut.",
    source=OPERATORS,
    remedy="Merge two of the axes first.",
)
def slice_batch(site: TidlSite) -> str | None:
    return f"It cuts the first of {MOST_AXES} axes." if -MOST_AXES in _sliced_axes(site) else None


@RULES.rule(
    "Gather",
    limit="The data is variable and has at least two axes; the indices are one row.",
    source=OPERATORS,
    remedy="Flatten the indices and reshape the result. Look up embeddings before the model.",
)
def gather_operands(site: TidlSite) -> str | None:
    data, indices = site.node.inputs
    if data.is_constant:
        return "The data is a constant."
    if data.rank < 2 or any(size > 1 for size in indices.shape[:-1]):
        return f"The data is {shape_text(data.shape)} and the indices {shape_text(indices.shape)}."
    return None


@RULES.rule(
    "Gather",
    limit="The axes before the gathered one have size 1, unless the indices are a constant run "
    "along one of the last three axes.",
    source=IMPORTER,
    remedy="Transpose that axis to the front, and back afterwards.",
)
def gather_axis(site: TidlSite) -> str | None:
    return None if _gathers_a_range(site) else _leading_sizes(site)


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


def _steps(site: TidlSite) -> str | None:
    steps = site.node.argument("steps") or ()
    return f"The steps are {list(steps)}." if any(step != 1 for step in steps) else None


def _sliced_axes(site: TidlSite) -> list[int]:
    node, rank = site.node, site.source.rank
    if node.op == "Split":
        return [axis_of(node)]
    axes = node.argument("axes", range(len(node.argument("starts") or ())))
    return [axis % rank - rank for axis in axes or ()]


def _leading_sizes(site: TidlSite) -> str | None:
    leading = site.source.shape[: axis_of(site.node)]
    return (
        f"The axes before it are {shape_text(leading)}."
        if any(size > 1 for size in leading)
        else None
    )


def _gathers_a_range(site: TidlSite) -> bool:
    indices, axis = site.node.inputs[1], axis_of(site.node)
    if not indices.is_constant:
        return False
    if indices.size == site.source.shape[axis] == 1:
        return True
    return axis >= C and bool((np.diff(indices.contents.reshape(-1)) == 1).all())
