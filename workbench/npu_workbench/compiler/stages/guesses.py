"""Try what the files leave open against the float model: labels, and the range of pixels."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import Question
from npu_workbench.base.wording import percent_text
from npu_workbench.data.pixels import PixelRange
from npu_workbench.data.preprocessing import NO_LABELS
from npu_workbench.data.samples import Samples, spread
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.classification import Classification, class_labels

_MOST_TRIED = 512
_ROUND = 32
_SURE, _LIKELY = 3.0, 2.0
"""In standard errors. Looking again after each round calls for the wider margin."""
_PLAINLY_RIGHT = 0.9
_MOST_LISTED = 64


class LabelTrial(Struct, frozen=True):
    """Shares of the samples that the float model gets right."""

    samples: int
    right: float
    chance: float
    """If its answers had nothing to do with the labels."""
    best: float
    """With the classes numbered as it answers them."""
    best_order: tuple[str, ...]
    """That numbering, with its own number for an output that no class takes."""
    is_complete: bool
    """The labels are numbers, or there is a name for each output."""

    @property
    def is_misnumbered(self) -> bool:
        """Any labels gain a little from the numbering that suits them best."""
        gain = (self.best - self.right) * self.samples
        is_clear = gain > _SURE * ((2 - self.best - self.right) * self.samples / 2) ** 0.5
        return self.best > (1 + self.chance) / 2 and (is_clear or self.best == 1 > 2 * self.right)

    @property
    def fits(self) -> bool:
        error = (self.chance * (1 - self.chance) / self.samples) ** 0.5
        beats_chance = self.is_complete and self.right > self.chance + _LIKELY * error
        return not self.is_misnumbered and (beats_chance or self.right >= _PLAINLY_RIGHT)

    def finding(self, data: str) -> str:
        return (
            f"The float model gets {percent_text(self.right)} of {data} right by the labels that "
            f"were guessed for it; chance is {percent_text(self.chance)}."
        )

    def question(self, data: str) -> Question:
        answers = {"No labels": {"labels": NO_LABELS}}
        if self.is_misnumbered and len(self.best_order) <= _MOST_LISTED:
            title = f"In this order it gets {percent_text(self.best)} right"
            answers = {title: {"classes": ",".join(self.best_order)}} | answers
        advice = "Set classes to their names in the order of the outputs, or to a file of them."
        return Question(f"{self.finding(data)} {advice}", answers)


def try_labels(network: Graph, samples: Samples) -> LabelTrial | None:
    """None for a model that does not tell classes apart."""
    some = samples.spread(_MOST_TRIED)
    if (labels := class_labels(some.truth)) is None:
        return None
    scorer = _scorer(network)
    first = scorer(some, 0)
    if not isinstance(task_of(first.shape, samples), Classification):
        return None
    scores = np.array([first.ravel(), *(scorer(some, at).ravel() for at in range(1, len(some)))])
    width = max(first.size, 2)
    answers = scores.argmax(axis=1)
    if first.size == 1:  # A lone score gets a threshold midway between its two classes.
        low, high = (scores[labels == each, 0].mean() for each in (labels.min(), labels.max()))
        answers = (scores[:, 0] > (low + high) / 2).astype(int)

    pairs = Counter(zip(labels.tolist(), answers.tolist(), strict=True))
    label_of: dict[int, int] = {}
    for (label, answer), _ in pairs.most_common():
        if answer not in label_of and label not in label_of.values():
            label_of[answer] = label
    unplaced = (label for label in np.unique(labels).tolist() if label not in label_of.values())
    order = [label_of[at] if at in label_of else next(unplaced, None) for at in range(width)]
    names = dict(enumerate(samples.classes))
    return LabelTrial(
        samples=len(labels),
        right=float(np.mean(answers == labels)),
        chance=float(
            sum(np.mean(labels == each) * np.mean(answers == each) for each in set(answers))
        ),
        best=sum(pairs[label, answer] for answer, label in label_of.items()) / len(labels),
        best_order=tuple(
            f"class{at}" if label is None else names.get(label, str(label))
            for at, label in enumerate(order)
        ),
        is_complete=len(samples.classes) in (0, width),
    )


def range_by_labels(
    network: Graph, ranges: Sequence[PixelRange], read: Callable[[PixelRange], Samples]
) -> PixelRange | None:
    """The range in which the float model ranks the right class clearly highest, if there is one."""
    rivals = {each: read(each) for each in ranges}
    samples, scorer = rivals[ranges[0]], _scorer(network)
    if samples.truth is None:
        return None
    task = task_of(scorer(samples, 0).shape, samples)
    if not isinstance(task, Classification) or task.labels is None or task.scores < 2:
        return None
    labels = task.labels
    order = np.random.default_rng(0).permutation(
        spread(len(samples), min(len(samples), _MOST_TRIED))
    )
    merits: dict[PixelRange, list[float]] = {each: [] for each in ranges}

    def merit(data: Samples, index: int) -> float:
        scores = scorer(data, index).ravel()
        return 1 / int(np.count_nonzero(~(scores < scores[labels[index]])))

    for start in range(0, len(order), _ROUND):
        for each, found in merits.items():
            found += (
                merit(rivals[each], index) for index in order[start : start + _ROUND].tolist()
            )
        leader = max(merits, key=lambda each: sum(merits[each]))
        margin = _SURE if start + _ROUND < len(order) else _LIKELY
        merits = {
            each: found
            for each, found in merits.items()
            if not is_clear_gain(np.subtract(merits[leader], found), margin)
        }
        if len(merits) == 1:
            return leader
    return None


def is_clear_gain(gains: Array, margin: float) -> bool:
    return bool(gains.sum() > margin * np.sqrt(np.square(gains).sum()))


def _scorer(network: Graph) -> Callable[[Samples, int], Array]:
    session, output = float_session(network), network.outputs[0].name
    return lambda samples, index: np.asarray(session(samples.feed(index, network.inputs))[output])
