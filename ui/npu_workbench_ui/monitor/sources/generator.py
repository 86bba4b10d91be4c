"""The emulator's signal chain: the generator or data, the converters, and the probes."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from npu_workbench.project.monitor import LARGEST_LEVEL, MOST_PROBES
from npu_workbench.project.project import FASTEST_RATE, Waveform
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import Fields, edit_within
from npu_workbench_ui.monitor.probes import set_probe
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT
from npu_workbench_ui.widgets import ElidedLabel, Fold, Panel, button, column, label, row

_POSITIVE = (0.001, LARGEST_LEVEL)
_LEVEL_TIP = "In the units of the signal: those of the model's input, or of its raw data."
_CHIRP, _STORED = ("end_frequency", "sweep"), ("data", "label")
_UNUSED = {
    Waveform.DATA: ("low", "high", "frequency", *_CHIRP),
    Waveform.NOISE: ("frequency", *_CHIRP, *_STORED),
    Waveform.CHIRP: _STORED,
}


class Generator(Fields):
    def __init__(self, session: Session, capture: Capture) -> None:
        super().__init__(session, "stimulus")
        self._capture = capture
        self.choice(
            "waveform", "Signal", {waveform: waveform.capitalize() for waveform in Waveform}
        )
        self._file = ElidedLabel()
        self.choose = button("File…", self._browse, "link")
        self.choose.setToolTip("Play a data file or a recording in place of the project's data")
        self.forget = button("Clear", partial(self._play, None), "link")
        chosen = row(self._file, self.choose, self.forget)
        chosen.setStretch(0, 1)
        self.add("data", "Data", Panel(chosen))
        self.choice("label", "Class", {"": "All"}, "Only samples of this class are played.")
        self.number("low", "Low", tip=_LEVEL_TIP)
        self.number("high", "High", tip=_LEVEL_TIP)
        self.number("frequency", "Frequency", _POSITIVE, "Hz")
        self.number("end_frequency", "Up to", _POSITIVE, "Hz")
        self.number("sweep", "Within", _POSITIVE, "s")
        tip = "Each takes the next sample, or as many values of the signal as fill the input."
        self.number("rate", "Inferences", (0.1, FASTEST_RATE), "/s", tip)
        capture.changed.connect(self._show_relevant)

    def _browse(self) -> None:
        folder = str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self, "Play data or a recording", folder)[0]:
            self._play(Path(name).resolve())

    def _play(self, path: Path | None) -> None:
        edit_within(self._session, "stimulus", data=path, label="")

    def _show_relevant(self) -> None:
        if (project := self._session.project) is None:
            return
        stimulus, status = project.stimulus, self._capture.status
        self.offer("label", {"": "All"} | {name: name for name in status.playable})
        self._file.setText(stimulus.data.name if stimulus.data else "The project's")
        self.forget.setVisible(stimulus.data is not None)
        hidden = [*_UNUSED.get(stimulus.waveform, (*_CHIRP, *_STORED))]
        hidden += ["label"] * (not (status.playable or stimulus.label))
        hidden += ["rate"] * (status.own_rate is not None)
        self.hide_only(hidden)


class Converters(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.folds = {
            name: Fold(name.upper(), _converter(session, name)) for name in ("adc", "dac")
        }
        super().__init__(column(*self.folds.values(), spacing=TIGHT))
        session.changed.connect(self._refresh)

    def _refresh(self) -> None:
        if project := self._session.project:
            for name, fold in self.folds.items():
                bits = getattr(project.stimulus, name).bits
                fold.heading.setText(f"{name.upper()}: {f'{bits} bits' if bits else 'none'}")
            # Firmware streams the network's output before any DAC.
            self.folds["dac"].setVisible(not project.monitor.connection.is_board)


def _converter(session: Session, name: str) -> Fields:
    fields = Fields(session, f"stimulus.{name}")
    fields.choice("bits", "Resolution", {0: "None"} | {n: f"{n} bits" for n in range(1, 25)})
    fields.number("reference", "Reference", _POSITIVE, tip=_LEVEL_TIP)
    fields.number("noise", "Noise", (0.0, LARGEST_LEVEL), "steps", "RMS")
    fields.switch("bipolar", "Bipolar", "The range starts at minus the reference, not at zero.")
    return fields


class Probes(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._hint = label("To add one, right-click a node in the graph.", "muted", wrap=True)
        self._rows: list[tuple[ElidedLabel, Panel]] = []
        for place in range(MOST_PROBES):
            name, remove = ElidedLabel(), button("Remove", partial(self._remove, place), "link")
            remove.setObjectName(f"remove probe {place}")
            line = row(name, remove)
            line.setStretch(0, 1)
            self._rows.append((name, Panel(line)))
        lines = (line for _, line in self._rows)
        super().__init__(column(label("Probes", "strong"), self._hint, *lines, spacing=TIGHT))
        session.changed.connect(self._refresh)

    def _remove(self, place: int) -> None:
        set_probe(self._session, self._rows[place][0].text(), is_wanted=False)

    def _refresh(self) -> None:
        probes = self._session.project.monitor.probes if self._session.project else ()
        self._hint.setVisible(not probes)
        for place, (name, line) in enumerate(self._rows):
            name.setText(probes[place] if place < len(probes) else "")
            line.setVisible(place < len(probes))
