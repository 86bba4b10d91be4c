import numpy as np
import pytest

from npu_workbench.quantize.training.records import TrainingSettings
from tests.support.nets import Net
from tests.support.projects import project_of

pytest.importorskip("torch")


@pytest.fixture
def pane(user, tmp_path):
    net = Net((1, 8))
    net.dense(16)
    net.add("Relu")
    net.dense(3)
    project = project_of(net, tmp_path, "f28p55x", {"weight_bits": 2})
    np.save(project.calibration, net.rows(40))
    user.session.open(project)
    user.wait()
    user.go_to("Quantize")
    quantize = user.window.quantize
    quantize.bring_forward(quantize.training)
    return quantize.training


def test_weights_are_trained_compared_outdated_and_discarded(user, pane):
    session, quantize = user.session, user.window.quantize
    user.type(pane.form.epochs, 5)
    user.click(pane.start)
    user.wait_for(lambda: session.project.trained)
    user.wait()
    history = session.quantization.result.tuning.history
    assert list(pane.curves.validation.yData) == [each.validation_loss for each in history.epochs]
    assert len(history.epochs) == 6
    assert "learnt from the float model" in pane.summary.text()

    quantize.bring_forward(quantize.methods)
    user.click(quantize.methods.start)
    user.wait_for(lambda: quantize.methods.task.result)
    assert quantize.methods.table.topLevelItem(6).text(1) == "Fine-tuned"

    quantize.bring_forward(pane)
    user.pick(quantize.settings.findChild(object, "weight_bits"), "4")
    user.wait_for(pane.stale.isVisible)
    user.click(pane.discard)
    assert session.project.trained is None
    user.window.commands["undo"].trigger()
    assert session.project.trained.is_file()


def test_cancelling_keeps_the_project_as_it_was(user, pane):
    user.session.edit(training=TrainingSettings(validation=0.125))  # finer than its box shows
    user.type(pane.form.epochs, 10_000)
    before = user.session.project
    assert before.training == TrainingSettings(epochs=10_000, validation=0.125)
    user.click(pane.start)
    user.wait_for(pane.curves.isVisible)
    user.click(pane.cancel)
    user.wait()
    assert pane.start.isVisible()
    assert user.session.project == before
