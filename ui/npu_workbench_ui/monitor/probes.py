"""Put a probe on an inner tensor, or take it off. The graph does this too, so it is kept light."""

from collections.abc import Sequence

from npu_workbench.compiler.results import Inspection
from npu_workbench.live.scope.layout import without_probe
from npu_workbench.project.monitor import MOST_PROBES
from npu_workbench_ui.monitor.fields import edit_within
from npu_workbench_ui.session import Session


def tensor_to_probe(inspection: Inspection, selection: Sequence[int]) -> str | None:
    """The output of the one layer that is selected: nothing inside a fused layer exists."""
    layers = [layer for layer in inspection.layers if set(layer.origins) & set(selection)]
    return layers[-1].name if layers and (len(selection) == 1 or len(layers) == 1) else None


def set_probe(session: Session, tensor: str, is_wanted: bool) -> None:
    if (project := session.project) is None:
        return
    monitor = project.monitor
    others = tuple(name for name in monitor.probes if name != tensor)
    if not is_wanted:
        plots = {source: without_probe(each, tensor) for source, each in monitor.plots.items()}
        edit_within(session, "monitor", probes=others, plots=plots)
    elif len(others) == MOST_PROBES:
        session.complained.emit(f"All {MOST_PROBES} probes are in use. Remove one in Monitor.")
    else:
        edit_within(session, "monitor", probes=(*others, tensor))
        session.probed.emit()
