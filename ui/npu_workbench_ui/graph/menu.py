"""The context menu: edit the settings for the selected nodes, and collapse or enter boxes."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from PySide6.QtGui import QAction, QGuiApplication
from PySide6.QtWidgets import QMenu

from npu_workbench.compiler.results import Inspection
from npu_workbench.diagram.diagram import Box, BoxRole, Subgraph
from npu_workbench.diagram.groups import outer_scopes, scopes_of
from npu_workbench.model.layers import WEIGHTED
from npu_workbench.model.outline import NodeOutline
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from npu_workbench.settings.common import CUT_OUTPUTS
from npu_workbench.settings.options import LayerNames, NameList
from npu_workbench_ui.graph.drawing.parts import TEXT, fitted
from npu_workbench_ui.graph.viewer import Viewer
from npu_workbench_ui.monitor.probes import set_probe, tensor_to_probe
from npu_workbench_ui.quantize.lists.editor import ListEditor
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import tooltip

_WIDEST_TITLE = 360


def context_menu(viewer: Viewer) -> QMenu:
    menu = QMenu(viewer.canvas, toolTipsVisible=True)
    session = viewer.session
    project, inspection = session.project, session.inspection.result
    if not (project and inspection and viewer.is_ready):
        return menu
    if not viewer.view.body:
        edits = _Edits(menu, session, project, inspection)
        edits.offer_layer_lists()
        edits.offer_deny_list()
        edits.offer_cuts()
        edits.offer_probe()
        menu.addSeparator()
    boxes = viewer.selected_boxes
    if len(boxes) == 1:
        _offer_for_box(menu, viewer, boxes[0])
    _offer_for_graph(menu, viewer)
    return menu


class _Edits:
    def __init__(
        self, menu: QMenu, session: Session, project: Project, inspection: Inspection
    ) -> None:
        self._menu, self._session = menu, session
        self._project, self._inspection = project, inspection

    def offer_layer_lists(self) -> None:
        selection, nodes = set(self._session.selection), self._inspection.nodes
        layers = [each for each in self._inspection.layers if selection & set(each.origins)]
        for option in self._project.chip.options:
            if isinstance(option, LayerNames) and selection:
                entries = [
                    [layer.name, *_names(nodes[origin] for origin in layer.origins)]
                    for layer in layers
                    if layer.kind in WEIGHTED or not option.needs_weights
                    if layer.op_types[0] not in option.idle_on
                ]
                is_idle = bool(layers) and all(e.op_types[0] in option.idle_on for e in layers)
                self._offer_list(option.label + " (no effect)" * is_idle, option, entries)

    def offer_deny_list(self) -> None:
        chip, inspection = self._project.chip, self._inspection
        if chip.placer.deny_list and self._session.selection:
            entries = [
                [inspection.nodes[index].label]
                for index in self._session.selection
                if inspection.verdicts[index].placement not in (Placement.FOLDED, Placement.CUT)
            ]
            self._offer_list("Keep off the accelerator", chip.placer.deny_list, entries)

    def offer_cuts(self) -> None:
        nodes = [self._inspection.nodes[index] for index in self._session.selection]
        read = {tensor.name for node in nodes for tensor in node.inputs}
        written = (tensor for node in nodes for tensor in node.outputs)
        ends = [
            tensor.name for tensor in written if not (tensor.is_constant or tensor.name in read)
        ]
        cuts = CUT_OUTPUTS.of(self._project.settings)
        if ends:
            _add(self._menu, "Cut the model here", self._setter(CUT_OUTPUTS, ends))
        if cuts and not set(ends) <= set(cuts):
            _add(self._menu, "Add to the cut's outputs", self._setter(CUT_OUTPUTS, [*cuts, *ends]))
        if cuts:
            _add(self._menu, "Remove the cut", self._setter(CUT_OUTPUTS, []))

    def offer_probe(self) -> None:
        if tensor := tensor_to_probe(self._inspection, self._session.selection):
            is_probed = tensor in self._project.monitor.probes
            toggle = partial(set_probe, self._session, tensor, not is_probed)
            action = _add(self._menu, "Probe in Monitor", toggle)
            action.setCheckable(True)
            action.setChecked(is_probed)

    def _offer_list(self, title: str, option: NameList, entries: Sequence[Sequence[str]]) -> None:
        """An entry is the name to list, followed by others that would mean the same."""
        editor = ListEditor.of(self._session)
        listed = editor.names(option)
        missing = [entry[0] for entry in entries if set(listed).isdisjoint(entry)]
        selected = {name for entry in entries for name in entry}
        names = [*listed, *missing] if missing else [n for n in listed if n not in selected]
        # Keeping a node off the accelerator needs no warning that it leaves it.
        propose = partial(editor.propose, {option.key: names}, self._menu.parentWidget())
        is_tried = isinstance(option, LayerNames)
        action = _add(self._menu, title, propose if is_tried else self._setter(option, names))
        action.setToolTip(tooltip(f"{option.key}\n{option.help}"))
        action.setCheckable(True)
        action.setChecked(bool(entries) and not missing)
        action.setEnabled(bool(entries))

    def _setter(self, option: NameList, names: Sequence[str]) -> Callable[[], None]:
        return partial(self._session.change_settings, {option.key: names})


def _names(nodes: Iterable[NodeOutline]) -> list[str]:
    return [name for node in nodes for name in (node.name, *(t.name for t in node.outputs))]


def _offer_for_box(menu: QMenu, viewer: Viewer, box: Box) -> None:
    if box.role in (BoxRole.NODE, BoxRole.CONSTANT):
        _add(menu, "Copy the name", partial(QGuiApplication.clipboard().setText, box.name))
    if box.index is not None:
        for body in box.bodies:
            _add(menu, f"Enter {body}", partial(viewer.enter, box.index, body))
    if box.group:
        _add(menu, "Open", partial(viewer.expand, box.group))
    if viewer.view.is_overview:
        return
    if box.subgraph is not None and box.group != (subgraph := Subgraph(box.subgraph)):
        _add(menu, f"Collapse {subgraph.title.lower()}", partial(viewer.collapse, subgraph))
    for scope in scopes_of(box.name) if box.role is BoxRole.NODE else ():
        _add(menu, f"Collapse {scope.title}", partial(viewer.collapse, scope))


def _offer_for_graph(menu: QMenu, viewer: Viewer) -> None:
    boxes = viewer.diagram.boxes if viewer.diagram else []
    if viewer.session.selection and not viewer.view.body:
        _add(menu, "Trace upstream", partial(viewer.trace, False))
        _add(menu, "Trace downstream", partial(viewer.trace, True))
    if viewer.view.is_overview:
        _add(menu, "Fold everything again", viewer.show_overview)
        return
    if viewer.can_collapse_selection:
        _add(menu, "Collapse the selection", viewer.collapse_selection)
    numbers = {box.subgraph for box in boxes if box.subgraph is not None and not box.group}
    if numbers:
        _add(menu, "Collapse every subgraph", partial(viewer.collapse, *map(Subgraph, numbers)))
    if scopes := outer_scopes(boxes):
        _add(menu, "Collapse the outer name scopes", partial(viewer.collapse, *scopes))
    if viewer.view.collapsed:
        _add(menu, "Expand everything", partial(viewer.expand, *viewer.view.collapsed))


def _add(menu: QMenu, title: str, act: Callable[[], object]) -> QAction:
    action = menu.addAction(fitted(title, TEXT, _WIDEST_TITLE)[0].replace("&", "&&"))
    action.triggered.connect(lambda: act())
    return action
