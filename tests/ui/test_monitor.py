import csv
import re
import shutil
import xml.etree.ElementTree as ET
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QListWidget, QMenu, QTabBar

from npu_workbench.project.file import load_project
from npu_workbench.project.monitor import PlotKind
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.menu import context_menu
from npu_workbench_ui.monitor.plotter import Plotter
from npu_workbench_ui.theme import DARK
from tests.support.boards import Server, description, sample
from tests.support.faults import is_alive

needs_qemu = pytest.mark.skipif(
    not (shutil.which("qemu-system-arm") and shutil.which("arm-none-eabi-gcc")), reason="no QEMU"
)


@pytest.fixture
def monitor(user):
    user.click(user.control("example:sine"))
    user.wait_for(lambda: user.session.project)
    user.session.cancel()  # Monitor needs no accuracy figures.
    user.go_to("Monitor")
    return user.window.monitor


def values(monitor, name):
    series = monitor.capture.history.past.series.get(name)
    return series.values if series else np.empty(0)


def choose(menu, title):
    (action,) = (each for each in menu.actions() if each.text() == title)
    assert action.isEnabled()
    action.trigger()


def menu_of(user, monitor, index):
    key = monitor.scope.figures[index].key.sceneBoundingRect().center().toPoint()
    user.click(monitor.scope.viewport(), key)
    (menu,) = (each for each in monitor.scope.findChildren(QMenu) if each.isVisible())
    menu.hide()
    return menu


def test_the_emulator_is_adjusted_triggered_measured_and_probed_while_it_runs(user, monitor):
    view = monitor.view
    user.wait_for(lambda: view.frame.past.end > 1.2)
    ramp = values(monitor, "angle")
    assert np.ptp(ramp) > 3
    np.testing.assert_allclose(values(monitor, "sine (float)"), np.sin(ramp), atol=0.01)
    np.testing.assert_allclose(values(monitor, "sine (emulator)"), np.sin(ramp), atol=0.05)
    codes = ramp / (2 * np.pi / 4096)
    np.testing.assert_allclose(codes, codes.round(), atol=0.01)  # of the example's 12-bit ADC

    user.click(monitor.source.converters.folds["adc"].heading)
    user.pick(user.control("stimulus.adc.bits"), "None")
    user.pick(user.control("stimulus.waveform"), "Square")
    user.type(user.control("stimulus.frequency"), 25)
    user.type(user.control("stimulus.high"), 3)
    user.pick(monitor.transport.span, "200 ms")
    user.wait_for(lambda: set(values(monitor, "angle")[-300:]) == {0, 3})
    np.testing.assert_array_equal(values(monitor, "angle")[: len(ramp)], ramp)  # It never stopped.

    monitor.bring_forward(monitor.trigger)
    user.wait_for(lambda: set(view.frame.selected(["angle"])[0].values) == {0, 3})
    user.click(
        single := user.control("monitor.trigger.single"), single.rect().topLeft() + QPoint(6, 9)
    )
    user.pick(user.control("monitor.trigger.channel"), "angle")
    user.wait_for(lambda: monitor.transport.pause.text() == "Resume")
    frame = view.frame
    assert frame.trigger.level == 1.5  # The signal never rises through 0.
    angle, edge = frame.past.series["angle"], frame.triggered_at
    assert (angle.at(edge - 0.003), angle.at(edge + 0.003)) == (0, 3)
    assert edge - frame.start == pytest.approx(0.04)
    user.wait_for(lambda: monitor.capture.history.past.end > frame.end + 0.3)
    assert view.frame.end == frame.end

    row = monitor.measurements.table.topLevelItem(0)
    user.wait_for(lambda: [row.text(column) for column in range(3)] == ["angle", "0", "3"])
    user.wait_for(lambda: abs(float(row.text(5).split()[0].replace("–", "0")) - 25) < 0.5)
    user.click(monitor.transport.cursors)
    user.wait_for(monitor.measurements.stretch.isVisible)
    for box, time in zip(monitor.measurements.stretch.times, (-0.01, 0.01), strict=True):
        user.type(box, f"{edge + time:.4f}")
    user.wait_for(lambda: [row.text(column) for column in (6, 7, 8)] == ["0", "3", "3"])
    monitor.time_bar.setValue(0)
    assert view.frame.start == pytest.approx(0, abs=0.01)

    user.pick(user.control("monitor.trigger.channel"), "None")
    user.click(monitor.transport.pause)
    user.go_to("Model")
    user.wait_for(lambda: user.window.model.graph.is_ready)
    user.session.select([0])
    choose(context_menu(user.window.model.graph.viewer), "Probe in Monitor")
    assert monitor.isVisible()
    hidden = user.session.inspection.result.layers[0].name
    user.wait_for(lambda: any(f"{hidden}[0] (float)" in plot.channels for plot in view.plots))
    monitor.bring_forward(monitor.timings)
    user.type(user.control("monitor.deadline"), 0.0001)
    user.wait_for(lambda: re.match(r"[1-9].* missed 0.1 µs", monitor.timings.misses.text()))
    assert "not on the target" in monitor.summary().stage_times.basis


def test_plots_are_laid_out_exported_recorded_replayed_and_labelled(user, monitor, tmp_path):
    view, capture = monitor.view, monitor.capture
    user.wait_for(lambda: view.plots)
    user.will_choose(tmp_path / "take")
    user.click(monitor.transport.record)
    user.wait_for(lambda: capture.status.recorded_rows > 300)
    user.click(monitor.transport.record)
    user.wait_for(lambda: not capture.status.recording)
    user.click(monitor.transport.pause)

    for title in ("Add spectrum", "Add spectrogram", "Add scores"):
        (menu := monitor.transport.plots.menu()).aboutToShow.emit()
        choose(menu, title)
    channels = menu_of(user, monitor, 0).findChild(QListWidget)
    channels.findItems("sine (float)", Qt.MatchExactly)[0].setCheckState(Qt.Checked)
    assert list(monitor.scope.figures[0].curves) == ["angle", "sine (float)"]
    choose(menu_of(user, monitor, 1), "Remove")
    user.will_choose(tmp_path / "saved")
    user.press("save")
    assert load_project(tmp_path / "saved.npuproj").monitor.plots == {"emulator": view.plots}

    tables = {}
    for index, plot in enumerate(view.plots):
        user.will_choose(path := tmp_path / f"{index}.csv")
        choose(menu_of(user, monitor, index), "Export as CSV…")
        user.wait()
        tables.setdefault(plot.kind, list(csv.reader(path.read_text().splitlines())))
    assert tables[PlotKind.TRACES][0] == ["time", "angle", "sine (float)"]
    _, angle, sine = np.array(tables[PlotKind.TRACES][1:], float).T
    np.testing.assert_allclose(sine, np.sin(angle), atol=0.01)
    assert tables[PlotKind.SPECTRUM][0] == ["frequency (Hz)", "angle (dB)"]
    user.will_choose(tmp_path / "plot")
    for kind in ("PNG", "SVG"):
        choose(menu_of(user, monitor, 0), f"Export as {kind}…")
    assert QImage(tmp_path / "plot.png").width() == 2560
    assert "sine (float)" in "".join(ET.parse(tmp_path / "plot.svg").getroot().itertext())

    appearance().apply(DARK)
    assert monitor.drawing().image().pixelColor(2, 2).name() == "#ffffff"

    user.pick(user.control("monitor.connection.source"), "Recording")
    assert "Choose a recording" in monitor.hint
    user.will_choose(tmp_path / "take.csv")
    user.click(monitor.source.recording.choose)
    user.wait_for(lambda: "Ended" in monitor.health.state.text())
    recorded = np.genfromtxt(tmp_path / "take.csv", delimiter=",", names=True)["angle"]
    np.testing.assert_allclose(values(monitor, "angle"), recorded, rtol=1e-6)

    stretch = monitor.measurements.stretch
    user.click(monitor.transport.cursors)
    user.wait_for(stretch.isVisible)
    user.type(stretch.times[0], 0.101)
    user.type(stretch.times[1], 0.301)
    user.type(stretch.label, "rising")
    user.click(stretch.save)
    user.wait()
    saved = np.load(tmp_path / "sine-takes/calibration/rising/take-0001.npz")["angle"]
    np.testing.assert_allclose(saved.ravel(), recorded[51:151], rtol=1e-6)


def test_a_serial_port_has_a_console_and_shows_its_faults(user, monitor):
    health = monitor.health
    user.pick(user.control("monitor.connection.source"), "Serial port")
    user.type(monitor.source.serial.port.field, "socket://nonsense")
    assert not monitor.capture.stream.is_running  # Only the user opens a port.
    user.click(monitor.transport.run)
    user.wait_for(lambda: "socket://HOST:PORT" in monitor.complaint.message)

    with closing(Server()) as board:
        user.type(monitor.source.serial.port.field, board.port)
        user.pick(user.control("monitor.connection.protocol"), "text")
        user.click(monitor.transport.run)
        board.accept()
        board.write(b"<b>booted\n" + b"volts:1.5\n" * 10)
        user.wait_for(lambda: values(monitor, "volts").tolist() == [1.5] * 10)
        monitor.bring_forward(monitor.console)
        assert monitor.console.text.toPlainText() == "<b>booted"
        user.type(monitor.console.line, "gain 2")
        assert board.read().strip() == b"gain 2"

        user.pick(user.control("monitor.connection.protocol"), "workbench")
        board.hang_up()
        board.accept()
        frames = [sample(number) for number in range(100)]
        frames[50] = frames[50][:5] + frames[50][6:]
        board.write(description() + b"".join(frames))
        user.wait_for(lambda: health.counts["lost"].text() == "1 lost")
        assert health.counts["damaged"].text() == "1 CRC error"
        user.wait_for(
            lambda: "model" in monitor.notice.message and "feed" in monitor.notice.message
        )
        _, drawn = monitor.scope.figures[0].curves["x"]
        assert np.isnan(drawn).any()
        assert 50 not in drawn
    user.wait_for(lambda: "Disconnected" in health.state.text())
    assert len(values(monitor, "x")) >= 99


def test_a_board_that_prints_is_plotted_and_labelled_without_a_model(user, tmp_path):
    user.click(user.window.welcome.plot)
    with closing(user.window.plotter) as plotter, closing(Server()) as board:
        monitor = plotter.monitor
        user.type(monitor.source.serial.port.field, board.port)
        user.click(monitor.transport.run)
        board.accept()
        board.write(b"".join(b">volts:%d:%d\n" % (100 * n, n) for n in range(50)))
        user.wait_for(lambda: len(values(monitor, "volts")) == 50 and monitor.view.plots)
        stretch = monitor.measurements.stretch
        user.click(monitor.transport.cursors)
        user.wait_for(stretch.isVisible)
        for box, time in zip(stretch.times, (-1, 1000), strict=True):
            user.type(box, time)
        user.type(stretch.label, "ramp")
        monitor.view.edit(takes=tmp_path / "data")
        user.click(stretch.save)
        user.wait_for(lambda: plotter.notice.message or plotter.error.message)
    saved = np.loadtxt(tmp_path / "data/calibration/ramp/take-0001.csv", skiprows=1)
    assert saved.tolist() == list(range(50))
    assert Plotter().monitor.capture.connection.port == board.port


def descendants(process):
    children = (
        path.read_text().split() for path in Path(f"/proc/{process}/task").glob("*/children")
    )
    return [
        process,
        *(found for each in children for child in each for found in descendants(child)),
    ]


@pytest.mark.parametrize("machine", ["This computer", pytest.param("Cortex-M4", marks=needs_qemu)])
def test_the_sine_firmware_equals_the_emulator_in_the_window(user, monitor, machine):
    capture = monitor.capture
    user.pick(user.control("monitor.connection.source"), "Virtual board")
    user.pick(user.control("monitor.connection.machine"), machine)
    user.wait_for(lambda: capture.health and capture.health.compared >= 1000)
    on_board, emulated = (values(monitor, name)[:1000] for name in ("sine", "sine (emulator)"))
    np.testing.assert_array_equal(on_board, emulated)
    np.testing.assert_allclose(on_board, np.sin(values(monitor, "angle")[:1000]), atol=0.05)
    user.wait_for(lambda: monitor.health.counts["mismatches"].text().startswith("0 of "))

    user.click(monitor.source.virtual.plug)
    user.wait_for(lambda: "Disconnected" in monitor.health.state.text())
    user.click(monitor.source.virtual.plug)
    user.wait_for(lambda: "Streaming" in monitor.health.state.text())
    assert np.isnan(values(monitor, "sine")).any()

    tabs = next(t for t in monitor.findChildren(QTabBar) if t.tabText(2) == "Validate")
    user.wait_for(lambda: 0 < tabs.tabRect(2).right() <= tabs.width())
    monitor.bring_forward(monitor.validation)
    user.click(monitor.validation.run)
    user.wait_for(lambda: capture.validated_share is None)
    assert monitor.validation.verdict.text() == "Passed: 500 of 500 equal the emulator"
    compared = capture.health.compared
    user.wait_for(lambda: capture.health.compared > compared + 100)
    assert monitor.summary().health.mismatches == 0

    if Path("/proc/self/task").exists():
        processes = descendants(user.session.live.worker.process_id)
        assert len(processes) >= 3  # the worker, the cable and the firmware
        assert user.window.close()
        user.wait_for(lambda: not any(map(is_alive, processes)))


def test_another_class_is_played_while_the_classifier_runs(user):
    user.click(user.control("example:motor-fault"))
    user.wait_for(lambda: user.session.project)
    user.session.cancel()
    user.go_to("Monitor")
    monitor = user.window.monitor
    user.wait_for(lambda: "bearing" in monitor.capture.status.playable)
    for name in ("bearing", "healthy"):
        user.pick(user.control("stimulus.label"), name)
        title = f"Scores: {name}"
        user.wait_for(lambda title=title: title in [each.title for each in monitor.scope.figures])
    assert len(set(values(monitor, "label"))) == 2
    assert list(monitor.scope.figures[1].entries) == list(monitor.view.frame.classes)
