"""Which stretch of the past is in view: rolling, held by a trigger, or paused and scrolled."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from npu_workbench.live.scope.history import Past, Series
from npu_workbench.live.scope.triggers import firings, watched
from npu_workbench.live.signals import Marker
from npu_workbench.project.monitor import Monitoring, Plot, Trigger
from npu_workbench.tasks.results import class_name


@dataclass(frozen=True, eq=False)
class Frame:
    """All that the plots are drawn from."""

    past: Past = field(default_factory=Past)
    start: float = 0.0
    end: float = 1.0
    cursors: tuple[float, ...] = ()
    """None, or two."""
    trigger: Trigger = field(default_factory=Trigger)
    triggered_at: float | None = None
    classes: tuple[str, ...] = ()
    markers: tuple[Marker, ...] = ()
    reference: Past | None = None
    """A recording that is laid over the traces, from the left edge or else from the trigger."""

    @property
    def stretch(self) -> tuple[float, float]:
        """Between the cursors, or else all that is in view."""
        return (min(self.cursors), max(self.cursors)) if self.cursors else (self.start, self.end)

    def selected(self, names: Iterable[str]) -> list[Series]:
        return [series.between(*self.stretch) for series in self.past.pick(names)]

    def cropped(self, plot: Plot) -> "Frame":
        """With no more than one plot's stretch, to be sent to a worker."""
        return replace(
            self, past=self.past.cropped(plot.channels, *self.stretch, margin=1), reference=None
        )

    def class_name(self, index: int) -> str:
        return class_name(index, self.classes)


class Timebase:
    """A pause keeps the past as it was, so that what was on the screen cannot be overwritten."""

    def __init__(self) -> None:
        self.frame = Frame()
        self.is_paused = False
        self._latest = Past()
        self._searched = 0.0
        """No edge up to this time can fire any more."""

    def configure(self, monitor: Monitoring) -> None:
        frame, span = self.frame, monitor.span
        if monitor.trigger != frame.trigger:
            self.frame = frame = replace(frame, trigger=monitor.trigger, triggered_at=None)
            self._searched = self._latest.end - (0 if monitor.trigger.single else 2 * span)
        if not np.isclose(span, frame.end - frame.start):
            pivot = frame.triggered_at
            if self.is_paused and (pivot is None or not frame.start <= pivot <= frame.end):
                pivot = (frame.start + frame.end) / 2
            self._zoom(span, frame.end if pivot is None else pivot)
        self.follow(self._latest)

    def follow(self, past: Past) -> None:
        self._latest = past
        if self.is_paused:
            return
        frame, trigger = self.frame, self.frame.trigger
        after = self._span * (1 - trigger.pre_roll / 100)
        if (edge := self._next_edge(after)) is not None:
            self._show(past, edge + after, edge)
            self.is_paused = trigger.single
        elif frame.triggered_at is None:
            self._show(past, max(past.end, self._span), None)

    def pause(self, is_paused: bool) -> None:
        """Going on arms the trigger again."""
        self.is_paused = is_paused
        if not is_paused:
            self.frame, self._searched = replace(self.frame, triggered_at=None), self._latest.end
            self.follow(self._latest)

    def scroll_to(self, start: float) -> None:
        self.is_paused, past, span = True, self.frame.past, self._span
        start = max(min(start, past.end - span), min(past.start, self.frame.start))
        self.frame = replace(self.frame, start=start, end=start + span)

    def zoom(self, span: float, pivot: float) -> None:
        """A paused view keeps this time where it is on the screen."""
        if self.is_paused:
            self._zoom(span, pivot)

    def show_cursors(self, are_shown: bool) -> None:
        thirds = np.linspace(self.frame.start, self.frame.end, 4)[1:3].tolist()
        self.frame = replace(self.frame, cursors=tuple(thirds) if are_shown else ())

    def move_cursor(self, index: int, time: float) -> None:
        cursors = (time if each == index else at for each, at in enumerate(self.frame.cursors))
        self.frame = replace(self.frame, cursors=tuple(cursors))

    def annotate(
        self, classes: tuple[str, ...], markers: tuple[Marker, ...], reference: Past | None
    ) -> None:
        frame = self.frame
        if (classes, markers, reference) != (frame.classes, frame.markers, frame.reference):
            self.frame = replace(frame, classes=classes, markers=markers, reference=reference)

    @property
    def _span(self) -> float:
        return self.frame.end - self.frame.start

    def _zoom(self, span: float, pivot: float) -> None:
        frame, factor = self.frame, span / self._span
        start = pivot - (pivot - frame.start) * factor
        scaled = tuple(pivot - (pivot - at) * factor for at in frame.cursors)
        cursors = frame.cursors if self.is_paused else scaled
        self.frame = replace(frame, start=start, end=start + span, cursors=cursors)

    def _show(self, past: Past, end: float, edge: float | None) -> None:
        """The cursors keep their places on the screen."""
        frame = self.frame
        cursors = tuple(at + end - frame.end for at in frame.cursors)
        self.frame = replace(
            frame, past=past, start=end - self._span, end=end, cursors=cursors, triggered_at=edge
        )

    def _next_edge(self, after: float) -> float | None:
        """The first whose sweep is complete. Edges within the last sweep are passed over."""
        trigger = self.frame.trigger
        if not (series := watched(self._latest, trigger)):
            return None
        first, last = self._searched, min(float(each.times[-1]) for each in series) - after
        if last <= first:
            return None
        edges = firings(self._latest, trigger, first, last)
        self._searched = max(last, edges[0] + after) if len(edges) else last
        return float(edges[0]) if len(edges) else None
