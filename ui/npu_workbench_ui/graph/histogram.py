"""The distribution of a weight tensor, small enough for the inspector."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from npu_workbench.report.graph.weights import Distribution
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.parts import SMALL, font

_BARS, _AXIS = 56, 16


class WeightHistogram(QWidget):
    def __init__(self, distribution: Distribution) -> None:
        super().__init__()
        self.distribution = distribution
        self.setFixedHeight(_BARS + _AXIS)
        self.setToolTip("Heights are the square roots of the counts, so that outliers show.")

    def paintEvent(self, _: QPaintEvent) -> None:
        theme, low, high = appearance().theme, self.distribution.low, self.distribution.high
        counts = self.distribution.counts
        heights = np.ceil(_BARS * np.sqrt(counts / counts.max()))
        step = self.width() / len(counts)
        axis = QRectF(0, _BARS, self.width(), _AXIS)
        with QPainter(self) as painter:
            for index, height in enumerate(heights.tolist()):
                bar = QRectF(index * step, _BARS - height, step, height)
                painter.fillRect(bar, QColor(theme.tint(theme.accent, 0.8)))
            painter.fillRect(QRectF(0, _BARS, self.width(), 1), QColor(theme.line))
            if low < 0 < high:
                zero = self.width() * -low / (high - low)
                painter.fillRect(QRectF(zero, 0, 1, _BARS + 3), QColor(theme.text))
            painter.setFont(font(SMALL))
            painter.setPen(QColor(theme.muted))
            for end, side in (
                (low, Qt.AlignmentFlag.AlignLeft),
                (high, Qt.AlignmentFlag.AlignRight),
            ):
                painter.drawText(axis, side | Qt.AlignmentFlag.AlignBottom, f"{end:.4g}")
