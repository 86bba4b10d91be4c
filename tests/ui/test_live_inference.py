"""The user's own firmware in the real window: described, classified, collected and learnt."""

import os
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox

from npu_workbench.project.file import load_project
from npu_workbench.quantize.training.records import has_torch
from npu_workbench_resources import EXAMPLES
from tests.support.boards import Server, Terminal
from tests.support.own_firmware import SOURCE, build
from tests.support.tools import not_installed


class Sensor:
    """Plays the vibration of one class after another, at its 1,000 samples a second."""

    def __init__(self, name):
        self.play(name)

    def play(self, name, gain=1):
        path = EXAMPLES / f"motor-fault/evaluation/{name}/vibration.csv"
        self._rows = gain * np.loadtxt(path, delimiter=",", skiprows=1)

    @contextmanager
    def feeding(self, send):
        def run():
            start, sent = time.monotonic(), 0
            while not is_done.wait(0.02):
                due = int((time.monotonic() - start) * 250) * 4
                send(self._rows.take(np.arange(sent, due), axis=0, mode="wrap"))
                sent = due

        is_done = threading.Event()
        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            yield self
        finally:
            is_done.set()
            thread.join(60)


@pytest.fixture
def monitor(user, tmp_path):
    user.click(user.control("example:motor-fault"))
    user.wait_for(lambda: user.session.project)
    user.session.cancel()
    user.session.edit(monitor=user.session.project.monitor.with_source("serial"))
    assert user.session.save(tmp_path / "motor.npuproj")
    user.go_to("Monitor")
    return user.window.monitor


def shows(user, monitor, name):
    user.wait_for(lambda: f"Scores: {name}" in [each.title for each in monitor.scope.figures])


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_c_programs_frames_are_described_and_classified(user, monitor, tmp_path, monkeypatch):
    frames, capture = monitor.frames, monitor.capture
    with closing(Terminal(tmp_path)) as wire:
        user.type(monitor.source.serial.port.field, wire.port)
        user.pick(user.control("monitor.connection.protocol"), "binary")
        user.click(monitor.transport.run)
        pipes = {"stdin": subprocess.PIPE, "stdout": wire.master, "bufsize": 0}
        with (
            subprocess.Popen([build(tmp_path)], **pipes) as firmware,
            Sensor("bearing").feeding(
                lambda rows: firmware.stdin.write(rows.astype("<f4"))
            ) as sensor,
        ):
            user.wait_for(lambda: frames.hex.rows)
            monkeypatch.setattr(QInputDialog, "getMultiLineText", lambda *_: (SOURCE, True))
            user.click(frames.paste)
            user.wait_for(lambda: "Assign its channels" in monitor.notice.message)
            user.click(monitor.source.inputs.in_order)
            shows(user, monitor, "bearing")
            sensor.play("imbalance")
            shows(user, monitor, "imbalance")
            assert (capture.health.damaged_frames, capture.health.lost_samples) == (0, 0)
            assert not any(row.fault for row in frames.hex.rows[:-1])

            frames.table.topLevelItem(2).setText(4, "1000/2")
            user.wait_for(lambda: "range of 'ax'" in monitor.notice.message)
            user.press("save")
            user.pick(user.control("monitor.connection.frames.checksum"), "crc16-arc")
            user.wait_for(lambda: frames.hex.rows[0].fault == "checksum")
    saved = load_project(tmp_path / "motor.npuproj").monitor
    assert (saved.inputs, saved.connection.frames.checksum) == (("ax", "ay", "az"), "crc16-modbus")


@contextmanager
def printing(user, monitor, name):
    with closing(Server()) as board:
        user.type(monitor.source.serial.port.field, board.port)
        user.pick(user.control("monitor.connection.protocol"), "text")
        user.click(monitor.transport.run)
        board.accept()

        def send(rows):
            board.write("".join(f"z={z:.2f} x={x:.2f} y={y:.2f}\n" for x, y, z in rows).encode())

        with Sensor(name).feeding(send) as sensor:
            shows(user, monitor, name)
            yield sensor


def test_two_classes_are_collected_and_learnt_with_no_file_dialog(user, monitor, monkeypatch):
    if not has_torch():
        not_installed("torch")
    for dialog in ("getOpenFileName", "getSaveFileName", "getExistingDirectory"):
        monkeypatch.delattr(QFileDialog, dialog)
    collect = monitor.collect
    with printing(user, monitor, "healthy") as sensor:
        monitor.bring_forward(collect)
        user.type(collect.length, 1)
        # One label is new, and the other is one that the model gets wrong.
        for label, played in (("knocks", "bearing"), ("healthy", "misalignment")):
            sensor.play(played)
            shows(user, monitor, played)
            user.type(collect.label.field, label)
            for _ in range(4):
                count = len(collect.takes)
                user.click(collect.record)
                user.wait_for(lambda count=count: len(collect.takes) > count)
        assert [take.is_held_out for take in collect.takes] == [False, False, False, True] * 2
        user.click(monitor.transport.pause)  # Drawing would take time from the training.
        user.click(collect.fine_tune)
        user.wait_for(lambda: not collect.learning.is_running)
        assert collect.learning.error is None
        user.click(monitor.transport.pause)
        shows(user, monitor, "healthy")
        sensor.play("bearing")
        shows(user, monitor, "knocks")

        collect.tree.topLevelItem(0).child(0).setCheckState(1, Qt.Checked)
        user.wait_for(lambda: collect.takes[0].is_held_out)
        collect.tree.setCurrentItem(collect.tree.topLevelItem(1).child(0))
        (doomed,) = collect.takes[4].files
        user.will_answer(QMessageBox.Yes)
        user.click(collect.delete)
        user.wait_for(lambda: len(collect.takes) == 7)
        assert not doomed.exists()
    collect.tree.setCurrentItem(collect.tree.topLevelItem(0).child(1))
    user.click(collect.play)
    user.wait_for(lambda: monitor.capture.health and monitor.capture.health.device == "Emulator")
    user.wait_for(lambda: "Changed since: the calibration data" in monitor.notice.message)


def test_the_scope_derives_marks_overlays_and_triggers_on_a_class(
    user, monitor, tmp_path, monkeypatch, qtbot
):
    view, capture = monitor.view, monitor.capture
    with printing(user, monitor, "healthy") as sensor:
        monitor.bring_forward(derived := monitor.derived)
        user.pick(derived.operation, "Magnitude")
        user.type(derived.name, "size")
        user.click(derived.add)
        user.wait_for(lambda: any("size" in plot.channels for plot in view.plots))
        x, y, z, size = (capture.history.past.series[name].values[-5:] for name in (*"xyz", "size"))
        np.testing.assert_allclose(size, np.sqrt(x * x + y * y + z * z), rtol=1e-5)

        user.will_choose(tmp_path / "calm.csv")
        user.click(monitor.transport.record)
        user.wait_for(lambda: capture.status.recorded_rows > 500)
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("load on", True))
        user.click(monitor.transport.mark)
        user.wait_for(lambda: capture.status.recorded_rows > 1000)
        user.click(monitor.transport.record)

        monitor.bring_forward(monitor.trigger)
        winner = next(name for name in view.frame.past.series if name.endswith("class (emulator)"))
        user.pick(user.control("monitor.trigger.channel"), winner)
        user.pick(user.control("monitor.trigger.winner"), "bearing")
        sensor.play("bearing")
        user.wait_for(lambda: view.frame.triggered_at)
        classes, fired = view.frame.past.series[winner], view.frame.triggered_at
        assert classes.at(fired) == 3 != classes.at(fired - 0.01)

        (menu := monitor.transport.plots.menu()).aboutToShow.emit()
        next(each for each in menu.actions() if each.text().startswith("Lay a rec")).trigger()
        user.wait_for(lambda: monitor.scope.figures[0].references)
        traces = monitor.scope.figures[0]
        assert traces.references["x"][0][0] == pytest.approx(fired, abs=0.01)
        qtbot.mouseMove(monitor.scope.viewport(), traces.box.sceneBoundingRect().center().toPoint())
        user.wait_for(lambda: traces.readings)
        frame = view.frame
        at = frame.start + traces.pointer * (frame.end - frame.start)
        assert traces.pointer == pytest.approx(0.5, abs=0.01)
        assert float(traces.readings["y"]) == pytest.approx(frame.past.series["y"].at(at))

    monitor.bring_forward(monitor.source)
    user.pick(user.control("monitor.connection.source"), "Recording")
    user.click(monitor.source.recording.choose)
    user.wait_for(lambda: [marker.note for marker in view.frame.markers] == ["load on"])
    assert 0.4 < view.frame.markers[0].time < 60
