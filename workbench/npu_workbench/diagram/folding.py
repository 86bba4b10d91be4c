"""Fold a network into as many boxes as can be taken in at a glance.

The layers keep the order in which they run, and a box stands for a stretch of them, so the result
has no cycle. Cuts go first around refusals, then around repeated blocks, and then wherever few
tensors pass and the name scope changes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, takewhile

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.wording import counted
from npu_workbench.diagram.diagram import Box, BoxRole, Content, Edge, NameScope, Overview, Stretch
from npu_workbench.diagram.groups import scopes_of, summary

_OPENED_INTO = 12
_LONGEST_BLOCK = 200
_LONGEST_TITLE = 20
_LEAST_REPEATED = 0.05
"""The share of a stretch from which its repeats are worth a box."""
_LEAST_SPLIT = 1.5
"""Times a box's even share of the whole. A smaller one stays as it is, even with room to spare."""
_KINDS = {
    "attention": {"Softmax", "MatMul"},
    "recurrent": {"GRU"},
    "LSTM": {"LSTM"},
    "dense": {"Conv", "Concat", "BN"},
    "residual": {"Conv", "Add"},
    "Conv": {"Conv"},
}
"""What a block is called if it has these operators. The first that fits is taken."""


def folded(content: Content, overview: Overview) -> Content:
    """The inputs, a box for each stretch, and the outputs."""
    ports = [index for index, box in enumerate(content.boxes) if box.role is BoxRole.PORT]
    inputs = [index for index in ports if content.boxes[index].tensors]
    outputs = [index for index in ports if not content.boxes[index].tensors]
    network = _Network(content, first=len(inputs), count=len(content.boxes) - len(ports))
    most = overview.across * overview.down - 2
    stretches = list(network.unfolded(Stretch(0, len(network.layers)), most, overview))
    boxes = [
        *_ports([content.boxes[index] for index in inputs]),
        *map(network.box_of, stretches),
        *_ports([content.boxes[index] for index in outputs]),
    ]
    lengths = filter(None, [len(inputs), *map(len, stretches), len(outputs)])
    homes = [home for home, length in enumerate(lengths) for _ in range(length)]
    edges: dict[tuple[int, int], Edge] = {}
    leaving: list[dict[str, float]] = [{} for _ in boxes]
    for edge in content.edges:
        source, target = homes[edge.source], homes[edge.target]
        if source != target and (edge.moved or (source, target) not in edges):
            edges[source, target] = replace(edge, source=source, target=target)
            leaving[source].update(edge.moved)
    # A box has one chip, which counts all that crosses from it.
    joined = (
        replace(edge, moved=tuple(leaving[edge.source].items())) if edge.moved else edge
        for edge in edges.values()
    )
    return Content(boxes, sorted(joined, key=lambda edge: edge.target))


def _ports(ports: Sequence[Box]) -> Sequence[Box]:
    if len(ports) < 2:
        return ports
    title, names = counted(len(ports), ports[0].name.lower()), ", ".join(p.title for p in ports)
    return [Box(BoxRole.PORT, title, detail=names, inside=tuple(ports))]


class _Network:
    def __init__(self, content: Content, first: int, count: int) -> None:
        self.layers = layers = content.boxes[first : first + count]
        self._scopes = [scopes_of(layer.name)[::-1] for layer in layers]
        kinds: dict[object, int] = {}
        self._kinds = np.array(
            [kinds.setdefault((b.title, b.placement), len(kinds)) for b in layers]
        )
        self._macs = np.cumsum([0, *(layer.macs for layer in layers)], dtype=float)
        last_reads = {edge.source - first: edge.target - first for edge in content.edges}
        passing = np.zeros(count + 2)
        for source, target in last_reads.items():
            if source >= 0:
                passing[source + 1] += 1
                passing[min(target, count) + 1] -= 1
        depths = [len(_shared(pair)) for pair in pairwise(self._scopes)]
        self._costs = np.cumsum(passing)[:count] / 2 + np.array([0, *depths])[:count]
        """Of a cut before each layer."""

    def unfolded(self, whole: Stretch, most: int, overview: Overview) -> Iterator[Stretch]:
        for part in self._split(whole, most):
            inside = self.layers[part.start : part.stop]
            is_opened = part in overview.opened or any(
                overview.uncovered in b.nodes for b in inside
            )
            if is_opened and len(part) > 1:
                yield from self.unfolded(part, _OPENED_INTO, overview)
            else:
                yield part

    def box_of(self, stretch: Stretch) -> Box:
        inside = self.layers[stretch.start : stretch.stop]
        if len(inside) == 1:
            return inside[0]
        box = summary(stretch, self._title(stretch), inside)
        refused = [each for each in inside if each.placement and each.placement.is_refusal]
        if inside[0].part:
            return replace(box, name="On the CPU, in float", detail=counted(len(box.nodes), "node"))
        operators = ", ".join(dict.fromkeys(each.title for each in refused))
        name = f"{len(refused)} {box.placement}: {operators}" if refused else box.name
        share = 100 * box.macs / self._macs[-1] if box.macs else 0
        macs = f" · {f'{share:.0f}' if share >= 1 else '<1'} % MACs" if share else ""
        return replace(box, name=name, detail=counted(len(box.nodes), "node") + macs)

    def _split(self, whole: Stretch, most: int) -> list[Stretch]:
        tail = next((at for at in range(whole.start, whole.stop) if self.layers[at].part), 0)
        if tail > whole.start:
            return [*self._split(Stretch(whole.start, tail), most - 1), Stretch(tail, whole.stop)]
        if len(whole) <= most:
            return [Stretch(at, at + 1) for at in range(whole.start, whole.stop)]
        if period := whole.period:
            step = period * -(-len(whole) // period // most)
            ends = [*range(whole.start, whole.stop, step), whole.stop]
            return [Stretch(a, b, period if b - a > period else 0) for a, b in pairwise(ends)]
        parts = self._around_refusals(whole, most)
        for part in sorted(parts, key=self._weight, reverse=True):
            at, repeats = parts.index(part), self._around_repeats(part, len(whole))
            if len(parts) - 1 + len(repeats) <= most and repeats != [whole]:
                parts[at : at + 1] = repeats
        least = _LEAST_SPLIT * self._weight(whole) / most
        while len(parts) < most:
            plain = [p for p in parts if len(p) > 1 and not p.period and self._weight(p) > least]
            if not plain:
                break
            at = parts.index(max(plain, key=self._weight))
            parts[at : at + 1] = self._halves(parts[at])
        return parts

    def _around_refusals(self, whole: Stretch, most: int) -> list[Stretch]:
        """Each stands alone if there is room. Otherwise one of each cause does."""
        places = range(whole.start, whole.stop)
        refused = [at for at in places if (p := self.layers[at].placement) and p.is_refusal]
        runs = [next(run) for _, run in groupby(places, lambda at: self.layers[at].placement)]
        examples = self._examples(refused)
        choices = [
            [*runs, *_around(refused)],
            _around(refused),
            [*runs, *_around(examples)],
            *(_around(examples[:count]) for count in range(len(examples), -1, -1)),
        ]
        splits = (_between(whole, cuts) for cuts in choices)
        return next(parts for parts in splits if len(parts) <= most)

    def _examples(self, refused: Sequence[int]) -> list[int]:
        """Few layers that show every cause. Neighbours are preferred, as they need fewer boxes."""
        chosen: list[int] = []
        unshown = {cause for at in refused for cause in self.layers[at].causes}

        def worth(at: int) -> tuple[float, int]:
            boxes = 2 - (at - 1 in chosen) - (at + 1 in chosen)
            return len(unshown.intersection(self.layers[at].causes)) / max(boxes, 0.5), -at

        while unshown:
            chosen.append(max(refused, key=worth))
            unshown -= set(self.layers[chosen[-1]].causes)
        return chosen

    def _around_repeats(self, whole: Stretch, beside: int) -> list[Stretch]:
        """The longest run of equal blocks, and likewise before it and after it."""
        best, kinds = Stretch(0, 0), self._kinds[whole.start : whole.stop]
        for period in range(1, min(len(whole) // 2, _LONGEST_BLOCK) + 1):
            breaks = np.flatnonzero(np.r_[True, kinds[:-period] != kinds[period:], True])
            longest = int(np.diff(breaks).argmax())
            count, slack = divmod(int(breaks[longest + 1] - breaks[longest]) - 1 + period, period)
            if count > 2 and count * period > len(best):
                start = whole.start + int(breaks[longest])
                start += int(self._costs[start : start + slack + 1].argmin())
                best = Stretch(start, start + count * period, period)
        if len(best) < max(_LEAST_REPEATED * beside, 3):
            return [whole] if len(whole) else []
        before, after = Stretch(whole.start, best.start), Stretch(best.stop, whole.stop)
        return [*self._around_repeats(before, beside), best, *self._around_repeats(after, beside)]

    def _halves(self, whole: Stretch) -> list[Stretch]:
        cuts = np.arange(whole.start + 1, whole.stop)
        off_centre = np.abs(2 * (cuts - whole.start) / len(whole) - 1)
        return _between(whole, [int(cuts[(self._costs[cuts] + 1.5 * off_centre**2).argmin()])])

    def _weight(self, stretch: Stretch) -> float:
        macs = self._macs[stretch.stop] - self._macs[stretch.start]
        return float(len(stretch) / len(self.layers) + macs / max(self._macs[-1], 1) / 2)

    def _title(self, stretch: Stretch) -> str:
        start, stop, period = stretch.start, stretch.stop, stretch.period
        if part := self.layers[start].part:
            is_whole = stop == len(self.layers) and not (start and self.layers[start - 1].part)
            return part if is_whole else counted(len(stretch), "layer")
        if period:
            return f"{len(stretch) // period} × {_kind_of(self.layers[start : start + period])}"
        scopes = self._scopes[start:stop]
        depth = len(shared := _shared(scopes))
        neighbours = self._scopes[max(start - 1, 0) : start] + self._scopes[stop : stop + 1]
        if shared and all(each[:depth] != shared for each in neighbours):
            return "/".join(shared[-1].title.split("/")[-2:])
        inner = [each[depth].title.split("/")[-1] for each in scopes if len(each) > depth]
        if len(inner) > len(scopes) / 2 and inner[0] != inner[-1]:
            outer = f"{shared[-1].title.split('/')[-1]}/" if shared else ""
            stem = inner[0].rpartition(".")[0] + "."
            if all(each.removeprefix(stem).isdecimal() for each in inner):
                inner.sort(key=lambda each: int(each.removeprefix(stem)))
            title = f"{outer}{inner[0]} – {inner[-1].removeprefix(stem)}"
            if len(title) <= _LONGEST_TITLE:
                return title
        return counted(len(stretch), "layer")


def _kind_of(block: Sequence[Box]) -> str:
    if len(block) == 1:
        return block[0].title
    operators = Counter(operator for box in block for operator in box.title.split(" + "))
    fitting = (kind for kind, needed in _KINDS.items() if needed <= operators.keys())
    return f"{next(fitting, operators.most_common(1)[0][0])} block"


def _shared(nests: Sequence[Sequence[NameScope]]) -> list[NameScope]:
    levels = zip(*nests, strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]


def _around(places: Iterable[int]) -> list[int]:
    return [cut for at in places for cut in (at, at + 1)]


def _between(whole: Stretch, cuts: Iterable[int]) -> list[Stretch]:
    return [Stretch(*ends) for ends in pairwise(sorted({whole.start, *cuts, whole.stop}))]
