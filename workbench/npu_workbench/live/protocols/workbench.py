"""The host's end of the workbench protocol."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.protocols import frames
from npu_workbench.live.protocols.decoder import LONGEST_LINE, Decoder, plain_text
from npu_workbench.live.protocols.frames import HEADER, Description, MessageKind, Signal
from npu_workbench.live.signals import (
    MOST_ELEMENTS,
    Block,
    Channel,
    Health,
    Inferences,
    Role,
    Timings,
    element_names,
)

_HELLO_SECONDS = 0.5
_MOST_EARLY_BYTES = 2**20
_ANSWERS = (Role.OUTPUT, Role.SCORE)


@dataclass(frozen=True, eq=False)
class Result:
    """The answer to a request. One to a push that completed no window is empty."""

    number: int
    outputs: Array
    seconds: Array
    """One per stage."""
    inputs: Array
    others: Array
    """Only after a push: the inputs that the board made, and its signals of no role."""


class WorkbenchDecoder(Decoder):
    silence_advice = "Check the wiring, and that the board runs the firmware from the bundle."

    def __init__(self, streams: bool = True) -> None:
        super().__init__()
        self.description: Description | None = None
        self.result: Result | None = None
        self._streams = streams
        self._deframer = frames.Deframer()
        self._is_synchronised = self._follows_gap = False
        self._next_hello = self._now = self._latest = 0.0
        self._next_number: int | None = None
        self._ticks = self._resets = 0
        self._epoch: float | None = None
        """When the board's clock was at zero."""
        self._early: deque[bytes] = deque()
        """Samples that came before the description."""
        self._run: list[bytes] = []
        """Consecutive samples, to be decoded together."""
        self._timings: list[Timings] = []
        self._inferences: list[Inferences] = []

    def connect(self, now: float, may_be_midway: bool = False) -> None:
        self._deframer, self._is_synchronised = frames.Deframer(), False
        self._next_hello, self.description, self._epoch = now, None, None
        self._drop_early()

    def interrupt(self) -> None:
        self._decode_run()
        super().interrupt()
        self._follows_gap = True

    def greet(self) -> None:
        self._outgoing += frames.hello(self._streams)

    def request_run(self, number: int, inputs: Array) -> None:
        self._outgoing += frames.run_request(number, inputs.astype("<f4").tobytes())

    def request_push(self, number: int, samples: Array, is_afresh: bool) -> None:
        self._outgoing += frames.push_request(number, samples.astype("<f4").tobytes(), is_afresh)

    def feed(self, data: bytes, now: float) -> None:
        self._now = now
        for message in self._deframer.feed(data):
            if message is not None:
                self._read(message)
            elif self._is_synchronised:  # A start in mid-frame is nobody's fault.
                self.damaged += 1
            self._is_synchronised = True
        self._decode_run()
        if self.description is None and now >= self._next_hello:
            self.greet()
            self._next_hello = now + _HELLO_SECONDS

    def take(self, health: Health) -> Block:
        block = super().take(health)
        if self._timings:
            seconds = np.concatenate([each.seconds for each in self._timings])
            block = replace(block, timings=replace(self._timings[0], seconds=seconds))
        if parts := self._inferences:
            fields = ((p.times, p.inputs, p.outputs, p.follows_gap) for p in parts)
            joined = map(np.concatenate, zip(*fields, strict=True))
            block = replace(block, inferences=Inferences(parts[0].model, *joined))
        self._timings, self._inferences = [], []
        return block

    def _read(self, message: bytes) -> None:
        self.understood += 1
        kind, number, ticks = HEADER.unpack_from(message)
        if ticks < self._ticks:
            self._start_afresh()
        self._ticks = ticks
        if kind == MessageKind.SAMPLE and self.description:
            self._read_sample(message, number)
        elif kind == MessageKind.SAMPLE:
            self._early.append(message)
            if len(self._early) * len(message) > _MOST_EARLY_BYTES:
                self._drop_early()
        elif kind == MessageKind.DESCRIPTION:
            self._read_description(message[HEADER.size :], number)
        elif kind in (MessageKind.RESULT, MessageKind.WINDOW) and self.description:
            body, signals = message[HEADER.size :], self.description.signals
            if kind == MessageKind.RESULT:
                signals = tuple(signal for signal in signals if signal.role in _ANSWERS)
            self._read_result(body, number, signals, self.description)
        elif kind == MessageKind.TEXT:
            self._lines.append(plain_text(message[HEADER.size :], LONGEST_LINE))

    def _start_afresh(self) -> None:
        """The board may have been given other firmware, so it must describe itself again."""
        self.interrupt()
        self._drop_early()
        self.description, self._epoch, self._next_number = None, None, 0
        self._resets += 1
        times = "once" if self._resets == 1 else f"{self._resets:,} times"
        self.notice("reset", f"The board has restarted {times}.")

    def _drop_early(self) -> None:
        """Later sequence numbers show these as lost."""
        if self._early and self._next_number is None:
            self._next_number = HEADER.unpack_from(self._early[0])[1]
        self._early.clear()

    def _read_description(self, body: bytes, next_number: int) -> None:
        self._decode_run()
        try:
            description = frames.read_description(body)
        except frames.Unreadable as error:
            self.notice("description", str(error))
            return
        self.description, self.device = description, description.device
        self.frame_bytes = 5 * description.size_of(*Role)  # With room for the framing.
        while self._early:
            message = self._early.popleft()
            self._read_sample(message, HEADER.unpack_from(message)[1])
        self._expect(next_number)

    def _read_sample(self, message: bytes, number: int) -> None:
        if self._run and len(message) != len(self._run[0]):
            self._decode_run()
        self._expect(number)
        self._run.append(message)
        self._next_number = (number + 1) % 2**32

    def _expect(self, number: int) -> None:
        if self._next_number is not None and number != self._next_number:
            if (skipped := (number - self._next_number) % 2**32) < 2**31:
                self.lost += skipped
            self.interrupt()
        self._next_number = number

    def _read_result(
        self, body: bytes, number: int, signals: tuple[Signal, ...], description: Description
    ) -> None:
        size = sum(signal.size for signal in signals) if body else 0
        if body and len(body) != 4 * (size + len(description.stages)):
            self.damaged += 1
            return
        values = np.frombuffer(body, "<f4", size)

        def of(*roles: Role) -> Array:
            is_wanted = [signal.role in roles for signal in signals]
            return values.compress(np.repeat(is_wanted, [signal.size for signal in signals])[:size])

        seconds = np.frombuffer(body[4 * size :], "<u4") / description.ticks_per_second
        self.result = Result(number, of(*_ANSWERS), seconds, of(Role.INPUT), of(Role.OTHER))

    def _decode_run(self) -> None:
        run, self._run, description = self._run, [], self.description
        if not run or description is None:
            return
        layout = np.dtype(
            [
                ("start", "V5"),
                ("ticks", "<u8"),
                ("values", "<f4", (description.size_of(*Role),)),
                ("stages", "<u4", (len(description.stages),)),
            ]
        )
        if len(run[0]) != layout.itemsize:
            self.notice("layout", "The board sends samples that do not fit its description.")
            self.lost += len(run)
            self.interrupt()
            return
        records = np.frombuffer(b"".join(run), layout)
        times = records["ticks"] / description.ticks_per_second
        if self._epoch is None:
            self._epoch = max(self._now - times[-1], self._latest + 1e-6 - times[0])
        times += self._epoch
        edges = np.cumsum([signal.size for signal in description.signals])
        values = dict(zip(description.signals, np.split(records["values"], edges, 1), strict=False))
        self._add_traces(times, values, description.period)
        self._add_inferences(times, values, records["stages"], description)
        self.samples += len(run)
        self._latest, self._follows_gap = times[-1], False

    def _add_traces(self, times: Array, values: dict[Signal, Array], period: float | None) -> None:
        """A long input is one waveform, which ends at its sample's time."""
        channels, columns = [], []
        for signal, rows in values.items():
            if signal.role is Role.INPUT and signal.size > MOST_ELEMENTS:
                spans = np.diff(times, prepend=self._latest).clip(0, period)
                instants = (
                    times[:, None] - np.outer(spans, np.arange(signal.size)[::-1]) / signal.size
                )
                if lane := self._lane((_channel(signal.name, signal),)):
                    lane.add(instants.ravel(), rows)
            else:
                channels += [_channel(n, signal) for n in element_names(signal.name, signal.size)]
                columns.append(rows[:, :MOST_ELEMENTS])
        if channels and (lane := self._lane(tuple(channels))):
            lane.add(times, np.hstack(columns))

    def _add_inferences(
        self, times: Array, values: dict[Signal, Array], ticks: Array, description: Description
    ) -> None:
        """A block has room for one model's, so those from before a change of firmware go."""
        if stages := description.stages:
            if self._timings and self._timings[0].stages != stages:
                self._timings.clear()
            seconds = ticks / description.ticks_per_second
            self._timings.append(Timings(stages, seconds, description.basis, description.period))
        inputs = [rows for signal, rows in values.items() if signal.role is Role.INPUT]
        outputs = [rows for signal, rows in values.items() if signal.role in _ANSWERS]
        if inputs and outputs:
            follows_gap = (np.arange(len(times)) == 0) & self._follows_gap
            new = Inferences(
                description.model, times, np.hstack(inputs), np.hstack(outputs), follows_gap
            )
            if self._inferences and _form(self._inferences[0]) != _form(new):
                self._inferences.clear()
            self._inferences.append(new)


def _channel(name: str, signal: Signal) -> Channel:
    return Channel(name, signal.unit, signal.role, quantity=name)


def _form(inferences: Inferences) -> tuple[str, int, int]:
    return inferences.model, inferences.inputs.shape[1], inferences.outputs.shape[1]
