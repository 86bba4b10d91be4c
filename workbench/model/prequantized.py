"""Models that bring their own integers."""

from npu_workbench.model.graph import Graph
from npu_workbench.model.integer_form import integer_form
from npu_workbench.model.qdq_form import is_qdq


def is_prequantized(graph: Graph) -> bool:
    """Such a model keeps its scales, and needs no calibration data."""
    return is_qdq(graph) or integer_form(graph) is not None
