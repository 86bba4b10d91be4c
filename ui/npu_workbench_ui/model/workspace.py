"""The graph, with what is wrong with it and what can be done about that."""

from functools import partial
from typing import Any

from npu_workbench.project.project import Project
from npu_workbench.settings.common import FIXES
from npu_workbench.settings.options import Option
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.model.fixer import Fixer
from npu_workbench_ui.model.fixes import FixesPane, offer_cards
from npu_workbench_ui.model.inspector import Inspector
from npu_workbench_ui.model.problems import ProblemList
from npu_workbench_ui.model.table import LayerTable
from npu_workbench_ui.options import OptionForm
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import ScrollingPanel
from npu_workbench_ui.workspace import BELOW, RIGHT, Workspace


class ModelWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.graph = GraphPane(session)
        super().__init__("Model", self.graph)
        self.fixer = Fixer(session)
        self.inspector = Inspector(session, partial(offer_cards, self.fixer))
        self.problems, self.fixes = ProblemList(session, self.fixer), FixesPane(session, self.fixer)
        settings = ScrollingPanel(OptionForm(session, _placement_options))
        beside = {"Inspector": self.inspector, "Fixes": self.fixes, "Settings": settings}
        self.add_panes(RIGHT, 380, beside)
        self.add_panes(BELOW, 170, {"Problems": self.problems, "Layers": LayerTable(session)})
        session.selection_changed.connect(lambda: self.bring_forward(self.inspector))
        self.graph.changed.connect(self._look_for_fixes)
        self.fixer.changed.connect(self._show_offers)
        Imports.of(session).added.connect(self._colour_by_best_verdict)
        session.opened.connect(self._colour_by_best_verdict)
        Comparer.of(session).revised.succeeded.connect(self._colour_by_changes)

    def _colour_by_best_verdict(self) -> None:
        """A compiler's verdicts beat the prediction, where there are any."""
        viewer, project = self.graph.viewer, self.graph.viewer.session.project
        if project and viewer.colouring in ("placement", "compiler", "changes"):
            viewer.colour_by("compiler" if project.results else "placement")

    def _colour_by_changes(self, changes: list[object]) -> None:
        if changes and Comparer.of(self.graph.viewer.session).pair is None:
            self.graph.viewer.colour_by("changes")

    def _look_for_fixes(self) -> None:
        """After the layout, which the user is waiting for and which needs the same worker."""
        if self.graph.is_ready or self.graph.error:
            Comparer.of(self.graph.viewer.session).note_revision()
            self.fixer.look_for_offers()

    def _show_offers(self) -> None:
        offers = self.fixer.offers
        self.graph.show_fixable(node for offer in offers for node in offer.origins)
        self.inspector.refresh()
        count = len(offers) + bool(self.fixer.better_tools)
        self.retitle(self.fixes, f"Fixes ({count})" if count else "Fixes")


def _placement_options(project: Project) -> list[Option[Any]]:
    """Less those that have a pane of their own."""
    toolchain = project.chip.vendor.toolchain
    elsewhere = (FIXES, toolchain.tools, toolchain.sdk) if toolchain else (FIXES,)
    return [o for o in project.chip.options if o.affects_placement and o not in elsewhere]
