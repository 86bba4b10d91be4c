"""Which plots show which channels, until the user says otherwise."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from npu_workbench.live.scope.history import Past
from npu_workbench.live.signals import Channel, Origin, Role
from npu_workbench.project.monitor import MOST_PLOTS, Monitoring, Plot, PlotKind

_MOST_QUANTITIES = 8
_MOST_PICTURES, _MOST_APART = 3, 4


def arrange(past: Past, monitor: Monitoring) -> tuple[Plot, ...]:
    """A probe or a derived channel that no plot shows gets one of its own."""
    channels = _channels_in(past, past.series)
    plots = list(monitor.plots.get(monitor.connection.name) or ())
    if not any(name in past.series or name in past.images for p in plots for name in p.channels):
        plots = _usual_plots(channels, past, monitor)
    shown = {name for plot in plots for name in plot.channels}
    for tensor in monitor.probes:
        probed = [c for c in channels if c.role is Role.PROBE and _is_of(c.quantity, tensor)]
        if probed and shown.isdisjoint(channel.name for channel in probed):
            plots.append(_plot(PlotKind.TRACES, probed))
    if derived := [c for c in channels if c.name in {d.name for d in monitor.derived} - shown]:
        place = next(
            (at for at, p in enumerate(plots) if p.kind is not PlotKind.TRACES), len(plots)
        )
        plots.insert(place, _plot(PlotKind.TRACES, derived))
    return tuple(plots[:MOST_PLOTS])


def without_probe(plots: Iterable[Plot], tensor: str) -> tuple[Plot, ...]:
    def is_probed(name: str) -> bool:
        return _is_of(name.rpartition(" (")[0], tensor)

    return tuple(p for p in plots if not (p.channels and all(map(is_probed, p.channels))))


def choices_for(kind: PlotKind, past: Past) -> list[str]:
    """The names that a plot of this kind can show."""
    if kind is PlotKind.IMAGE:
        return list(past.images)
    wants_classes = kind is PlotKind.CLASSES
    return [n for n, s in past.series.items() if (s.channel.role is Role.CLASS) == wants_classes]


def new_plot(kind: PlotKind, past: Past) -> Plot:
    """With the channels that suit it best."""
    if kind is PlotKind.IMAGE:
        return Plot(kind, tuple(past.images)[:1])
    channels = _channels_in(past, choices_for(kind, past))
    inputs = _having(channels, Role.INPUT) or channels
    outputs = _having(channels, Role.OUTPUT, Role.SCORE) or channels[1:]
    match kind:
        case PlotKind.SPECTRUM | PlotKind.SPECTROGRAM:
            return _plot(kind, inputs[:1])
        case PlotKind.TRANSFER:
            first = [channel for channel in outputs if _quantity(channel) == _quantity(outputs[0])]
            return _plot(kind, [*inputs[:1], *first])
        case PlotKind.SCORES:
            scores = _having(channels, Role.SCORE) or outputs
            return Plot(kind, () if past.leaders else tuple(c.name for c in _foremost(scores)))
    return _plot(kind, channels if kind is PlotKind.CLASSES else outputs or channels)


def _usual_plots(channels: Sequence[Channel], past: Past, monitor: Monitoring) -> list[Plot]:
    inputs, outputs = _having(channels, Role.INPUT), _having(channels, Role.OUTPUT)
    scores, classes = _having(channels, Role.SCORE), _having(channels, Role.CLASS)
    probes = [c for c in _having(channels, Role.PROBE) if c.origin is Origin.BOARD]
    # The winning classes say more than the error of each score, but a board must equal exactly.
    is_telling = monitor.connection.speaks_ours or not (
        classes or monitor.connection.gives_pictures
    )
    residuals = _having(channels, Role.RESIDUAL) if is_telling else []
    probed = tuple(_tensor(channel) for channel in _having(channels, Role.PROBE))
    pictures = [name for name in past.images if name.rpartition(" (")[0] not in probed]
    means = {f"{name.rpartition(' (')[0] or name} mean" for name in pictures}
    inputs, outputs = ([c for c in each if c.quantity not in means] for each in (inputs, outputs))
    if inputs and not means & {channel.quantity for channel in channels}:
        pictures = []  # They are the features of a signal, whose traces need the room.
    # Channels without a role may have any units, so a few get an axis each.
    derived = {each.name for each in monitor.derived}
    others = [c for c in _having(channels, Role.OTHER) if c.name not in derived]
    is_roomy = len(others) <= _MOST_APART and not (inputs or outputs or scores)
    unrelated = [[channel] for channel in others] if is_roomy else [others]
    # Scores have their bars and bands, and get traces only in place of other outputs.
    stacked = (inputs, outputs or _foremost(scores), probes, *unrelated, residuals)
    plots = [_plot(PlotKind.TRACES, group) for group in stacked if group]
    plots += [Plot(PlotKind.IMAGE, (name,)) for name in pictures[:_MOST_PICTURES]]
    if classes:
        plots.append(_plot(PlotKind.CLASSES, classes))
    if scores or past.leaders:
        plots.append(new_plot(PlotKind.SCORES, past))
    elif len(inputs) == 1 and outputs:
        times = [series.times for series in past.pick([inputs[0].name, outputs[0].name])]
        is_function = len(times[0]) < 2 * len(times[1])
        plots.append(new_plot(PlotKind.TRANSFER if is_function else PlotKind.SPECTRUM, past))
    return plots


def _channels_in(past: Past, names: Iterable[str]) -> list[Channel]:
    """Those that feed the model count as its inputs."""
    fed = past.feed.channels if past.feed else ()
    channels = (series.channel for series in past.pick(names))
    return [replace(each, role=Role.INPUT) if each.name in fed else each for each in channels]


def _plot(kind: PlotKind, channels: Sequence[Channel]) -> Plot:
    kept = list(dict.fromkeys(map(_quantity, channels)))[:_MOST_QUANTITIES]
    return Plot(kind, tuple(channel.name for channel in channels if _quantity(channel) in kept))


def _having(channels: Iterable[Channel], *roles: Role) -> list[Channel]:
    return [channel for channel in channels if channel.role in roles]


def _foremost(channels: Sequence[Channel]) -> list[Channel]:
    """The board's, or else the emulator's."""
    first = min((channel.origin for channel in channels), key=list(Origin).index, default=None)
    return [channel for channel in channels if channel.origin is first]


def _quantity(channel: Channel) -> str:
    return channel.quantity or channel.name


def _tensor(channel: Channel) -> str:
    return channel.quantity.rpartition("[")[0] or channel.quantity


def _is_of(element: str, tensor: str) -> bool:
    return tensor in (element, element.rpartition("[")[0])
