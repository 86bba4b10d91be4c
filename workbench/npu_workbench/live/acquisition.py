"""One source, run for a window: it follows orders, records, and delivers as fast as is taken."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
from PIL import Image

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live import orders
from npu_workbench.live.backlog import Backlog
from npu_workbench.live.protocols.binary.decoder import BinaryDecoder
from npu_workbench.live.signals import (
    MOST_ELEMENTS,
    PICTURE,
    Block,
    Origin,
    Role,
    Trace,
    winner_channel,
)
from npu_workbench.live.sources.board import Board
from npu_workbench.live.sources.emulator import EmulatedSource
from npu_workbench.live.stream import Stream
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import Line

_BLOCK_SECONDS = 1 / 60
_HELD_SECONDS = 0.05
_LONGEST_SIDE = 960


class _Cancelled(Exception):
    pass


class Acquisition:
    def __init__(self, project: Project, first: Sequence[orders.Order], line: Line) -> None:
        self._line, self._backlog = line, Backlog()
        self._status = orders.SourceStatus()
        self._is_held = False
        self._deferred: list[object] = list(first)
        self._status = replace(self._status, classes=project.preprocessing.classes)
        monitor = project.monitor
        # Other sources get their model later: one that cannot be quantized must not block them.
        self.stream = Stream(
            monitor, Pipeline(project, line) if monitor.connection.runs_model else None
        )

    def run(self) -> NoReturn:
        """Only an exception from the line, or from the source, ends it."""
        while True:
            waiting, self._deferred = self._deferred, []
            for order in (*waiting, *self._line.orders()):
                try:
                    self._follow(order)
                except InputError as error:
                    self._line(orders.Complaint(str(error)))
            if self._is_held and not self.stream.recorder:
                time.sleep(_HELD_SECONDS)
            else:
                self._keep(self.stream.poll(_BLOCK_SECONDS))
            if block := self._backlog.take():
                self._line(orders.Delivery(block, self._current_status()))

    def _follow(self, order: object) -> None:
        match order, self.stream.source:
            case orders.Taken(), _:
                self._backlog.room += 1
            case orders.Send(line), source:
                source.send(line)
            case orders.Record(path), _:
                self.stream.record(path)
            case orders.Adjust(stimulus, probes), EmulatedSource() as emulator:
                emulator.adjust(stimulus, probes)
                emulator.resume()
            case orders.Hold(is_held), EmulatedSource() as emulator:
                self._is_held = is_held
                emulator.resume()
            case orders.Plug(is_in), Board(virtual=virtual) if virtual:
                virtual.plug_in() if is_in else virtual.unplug()
                self._status = replace(self._status, is_unplugged=not is_in)
            case orders.UseModel(project), _:
                self.stream.use_model(Pipeline(project, self._line) if project else None)
            case orders.Assign(channels), _:
                self.stream.assign(channels)
            case orders.Derive(wanted), _:
                self.stream.derive(wanted)
            case orders.Mark(markers), _ if self.stream.recorder:
                self.stream.recorder.write_markers(markers)
            case orders.Validate(True), Board() as board:
                self._validate(board)

    def _keep(self, block: Block) -> None:
        if recorder := self.stream.recorder:
            try:
                recorder.write(block)
            except InputError as error:
                self.stream.recorder = None
                self._line(orders.Complaint(f"The recording has stopped. {error}"))
        self._backlog.add(_with_winners(_with_small_pictures(block)))

    def _validate(self, board: Board) -> None:
        percent = -1

        def tick(share: float) -> None:
            nonlocal percent
            self._deferred += self._line.orders()
            if orders.Validate(False) in self._deferred:
                raise _Cancelled
            if percent != (percent := int(100 * share)):
                self._line(orders.Validating(share))

        try:
            if not (self.stream.pipeline and self.stream.connection.speaks_ours):
                raise InputError("Validating needs a quantized model, and the workbench protocol.")
            result = board.validate(self.stream.pipeline, tick)
        except (InputError, _Cancelled) as error:
            self._line(orders.Validated(None, failure=str(error)))
        else:
            self._line(orders.Validated(result))

    def _current_status(self) -> orders.SourceStatus:
        classes = self.stream.classes or self._status.classes
        status = replace(self._status, unplotted=self._backlog.dropped, classes=classes)
        if recorder := self.stream.recorder:
            status = replace(status, recording=recorder.path, recorded_rows=recorder.rows)
        source = self.stream.source
        if isinstance(source, EmulatedSource | Board) and (feeder := source.feeder):
            playable, rate = tuple(feeder.playable), feeder.own_rate
            status = replace(status, classes=feeder.classes, playable=playable, own_rate=rate)
        if isinstance(source, Board) and isinstance(source.link.decoder, BinaryDecoder):
            status = replace(status, frames=source.link.decoder.layout)
        return status


def _with_small_pictures(block: Block) -> Block:
    """The model has had the whole frame, and the window needs less."""
    whole = block.images.get(PICTURE)
    if whole is None or (factor := -(-max(whole.shape) // _LONGEST_SIDE)) == 1:
        return block
    small = np.asarray(Image.fromarray(whole).reduce(factor))
    return replace(block, images={n: small if i is whole else i for n, i in block.images.items()})


def _with_winners(block: Block) -> Block:
    """Adds the winning class to scores that come without."""
    if any(channel.role is Role.CLASS for trace in block.traces for channel in trace.channels):
        return block
    winners = []
    for trace in block.traces:
        groups: dict[tuple[str, Origin], list[int]] = {}
        for column, channel in enumerate(trace.channels):
            if channel.role is Role.SCORE:
                tensor = channel.quantity.rpartition("[")[0] or "best"
                groups.setdefault((tensor, channel.origin), []).append(column)
        for (tensor, origin), columns in groups.items():
            # A longer vector is cut off, and its winner may lie beyond.
            if 1 < len(columns) < MOST_ELEMENTS:
                scores = trace.values[:, columns]
                best = np.where(np.isnan(scores).any(axis=1), np.nan, scores.argmax(axis=1))
                winners.append(Trace((winner_channel(tensor, origin),), trace.times, best[:, None]))
    return replace(block, traces=(*block.traces, *winners))
