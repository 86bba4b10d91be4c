"""pyqtgraph, in the window's theme."""

import pyqtgraph
from PySide6.QtWidgets import QGraphicsScene

from npu_workbench_ui.theme import Theme


def new_plot(left: str, bottom: str = "") -> pyqtgraph.PlotItem:
    """Labels are HTML to pyqtgraph, so the user's names go in only once they are escaped."""
    plot = pyqtgraph.PlotItem(labels={"left": left, "bottom": bottom}, enableMenu=False)
    plot.showGrid(x=True, y=True, alpha=0.35)
    plot.hideButtons()
    for side in ("left", "bottom"):
        plot.getAxis(side).enableAutoSIPrefix(False)
        plot.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0)
    plot.getAxis("left").setWidth(58)
    plot.showLabel("bottom", bool(bottom))
    return plot


def drop_index(view: pyqtgraph.GraphicsView) -> None:
    """pyqtgraph's items change size without telling Qt. Its index of the scene then loses track of
    them, and goes on pointing at those that are deleted."""
    view.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)


def dress(plot: pyqtgraph.PlotItem, theme: Theme) -> None:
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(theme.tint(theme.muted, 0.6))
        plot.getAxis(side).setTextPen(theme.muted)
