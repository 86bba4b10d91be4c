"""All of TIDL's rules, and the tables that its operator page shows."""

from typing import Any

from npu_workbench.placement.rules import Rulebook, RuleTable
from npu_workbench.targets.tidl.importer.layer_table import (
    LATER_OPERATORS,
    LAYERS,
    NOT_IN_11_00,
)
from npu_workbench.targets.tidl.importer.patterns import PATTERNS
from npu_workbench.targets.tidl.releases import SOURCE_TAG
from npu_workbench.targets.tidl.rules import (
    arithmetic,
    convolution,
    general,
    indexing,
    pooling,
    quantized,
    reductions,
    reports,
    resampling,
    shapes,
    subgraphs,
)
from npu_workbench.targets.tidl.tflite import rules as tflite

_OPERATORS = RuleTable(
    "Operators",
    ("Operator", "TIDL layer", "Tools"),
    tuple(
        (op, layer, "11_02" if op in NOT_IN_11_00 else "11_00, 11_02")
        for op, layer in sorted(LAYERS.items())
    ),
    "TIDL aligns shapes on the right: the width W is axis -1, the height H is -2 and the channels "
    "C are -3, at any rank. Limits that every valid ONNX model meets are not repeated below. "
    f"An operator that is not listed falls back. With tools after {SOURCE_TAG} that is uncertain "
    f"for these, which a later state of the importer has: {', '.join(sorted(LATER_OPERATORS))}.",
)
_PATTERNS = RuleTable(
    "Fused patterns",
    ("Pattern", "Nodes", "Condition"),
    tuple((each.name, ", ".join(each.operators), each.condition) for each in PATTERNS),
    "These are accepted whole, so neither an operator's limits nor the deny and allow lists bind "
    "their nodes. Only the last node's result may be read from outside.",
)

BOOK = Rulebook[Any]("tidl")
BOOK.tables += [_OPERATORS, _PATTERNS]
BOOK.include(
    general.RULES,
    subgraphs.RULES,
    convolution.RULES,
    pooling.RULES,
    arithmetic.RULES,
    reductions.RULES,
    shapes.RULES,
    indexing.RULES,
    resampling.RULES,
    quantized.RULES,
    reports.RULES,
    tflite.RULES,
)
