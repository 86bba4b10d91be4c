import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage

import npu_workbench
from npu_workbench.tasks.detection.boxes import Fate
from npu_workbench_ui.overlays import FATE_MARKS


@pytest.fixture
def samples_of(user):
    def show(example, **settings):
        user.session.open(project := npu_workbench.open(f"example:{example}", settings=settings))
        user.wait_for(lambda: user.session.quantization.answers(project))
        user.go_to("Quantize")
        workspace = user.window.quantize
        workspace.bring_forward(workspace.samples)
        return workspace.samples

    return show


def pixels_of(pane, colour):
    image = pane.view.grab().toImage().convertToFormat(QImage.Format_RGB32)
    return np.count_nonzero(np.frombuffer(image.constBits(), np.uint32) == QColor(colour).rgb())


def test_the_worst_photo_comes_first_with_its_changed_boxes_marked(user, samples_of, qtbot):
    pane = samples_of("detector", quantize_tail=True)
    caption = pane.caption.text()
    changed = [mark.colour for fate, mark in FATE_MARKS.items() if fate is not Fate.KEPT]
    marked = sum(pixels_of(pane, colour) for colour in changed)
    qtbot.keyClick(pane.threshold, Qt.Key_End)
    assert pane.caption.text() != caption
    pane.threshold.setValue(30)
    pane.choice.setCurrentIndex(pane.choice.count() - 2)
    user.click(pane.on)
    assert not pane.on.isEnabled()
    assert sum(pixels_of(pane, colour) for colour in changed) < marked / 2
    table = user.window.quantize.classes.table
    assert {table.topLevelItem(row).text(0) for row in range(3)} == {"apple", "lemon", "lime"}


def test_every_task_is_drawn_with_its_truth(user, samples_of):
    for example, caption in (("segmenter", "pixels"), ("motor-fault", "SQNR"), ("sine-16", "SQNR")):
        pane = samples_of(example, refine=False)
        assert caption in pane.caption.text()
        assert not pane.threshold.isVisible()
        before = pane.view.grab().toImage()
        user.click(pane.truth)
        assert pane.view.grab().toImage() != before
