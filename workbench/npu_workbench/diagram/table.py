"""The layer table: a row for each node of the user's file."""

from collections.abc import Iterable

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.spreadsheet import Cell, Field
from npu_workbench.compiler.results import Inspection
from npu_workbench.model.outline import TensorOutline
from npu_workbench.placement.verdicts import Placement


def fields_of(inspection: Inspection, errors: LayerErrors | None = None) -> tuple[Field, ...]:
    nodes, verdicts = inspection.nodes, inspection.verdicts
    layers = {origin: layer for layer in inspection.layers for origin in layer.origins}

    def runs(index: int) -> bool:
        return index in layers and verdicts[index].placement not in (
            Placement.FOLDED,
            Placement.CUT,
        )

    def weight_bits(index: int) -> Cell:
        has_weights = any(tensor.is_constant for tensor in nodes[index].inputs)
        return layers[index].weight_bits if has_weights and runs(index) else None

    def subgraph(index: int) -> Cell:
        number = verdicts[index].subgraph
        return None if number is None else number + 1

    blame = errors.blame() if errors else {}
    shares = {e.origins[0]: blame[e.name] for e in errors.by_node().values()} if errors else {}

    def error(index: int) -> Cell:
        """In the row of a layer's first node only, so that the column adds up."""
        return round(100 * shares[index], 1) if index in shares else None

    def reasons(index: int) -> str:
        return " ".join(each.message for each in verdicts[index].reasons + verdicts[index].warnings)

    return (
        Field("#", lambda index: index, is_number=True),
        Field("Name", lambda index: nodes[index].label),
        Field("Operator", lambda index: nodes[index].op_type),
        Field("Placement", lambda index: verdicts[index].placement.value),
        Field("Input", lambda index: _shapes(t for t in nodes[index].inputs if not t.is_constant)),
        Field("Output", lambda index: _shapes(nodes[index].outputs)),
        Field("Parameters", lambda index: nodes[index].parameters or None, is_number=True),
        Field("MACs", lambda index: nodes[index].macs or None, is_number=True),
        Field("Weight bits", weight_bits, is_number=True),
        Field("Output bits", lambda i: layers[i].output_bits if runs(i) else None, is_number=True),
        Field("Error share (%)", error, is_number=True),
        Field("Subgraph", subgraph, is_number=True),
        Field("Reasons", reasons),
    )


def _shapes(tensors: Iterable[TensorOutline]) -> str:
    return ", ".join(tensor.shape_text for tensor in tensors)
