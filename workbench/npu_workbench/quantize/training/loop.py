"""Train a program's weights, and keep the epoch that does best on samples that it never saw."""

from collections.abc import Callable

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.program.program import Program
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.quantize.training.lessons import Lessons
from npu_workbench.quantize.training.network import TrainedNetwork
from npu_workbench.quantize.training.records import Epoch, History, TrainingSettings

FEWEST_SAMPLES = 10
_BATCHES_AN_EPOCH = 16
_BATCH_SIZES = (4, 64)
_WARM_UP_SHARE = 0.05


def fine_tune(
    graph: Graph,
    quantize: Callable[[Samples], Program],
    scheme: Scheme,
    samples: Samples,
    settings: TrainingSettings,
    tick: Tick,
    watch: Callable[[History], None],
) -> tuple[Program, History]:
    """`quantize` makes the program to start from. `watch` gets the history after each epoch."""
    if len(samples) < FEWEST_SAMPLES:
        raise InputError(
            f"Fine-tuning needs at least {FEWEST_SAMPLES} samples, and has {len(samples)}."
        )
    # Sums that are split over threads would make the result depend on the number of cores.
    torch.set_num_threads(1)
    torch.manual_seed(settings.seed)
    order = torch.randperm(len(samples))
    held_out, taught = order.tensor_split([max(round(settings.validation * len(samples)), 1)])
    start = quantize(_chosen(samples, taught[: scheme.calibration.frames].tolist()))
    network = TrainedNetwork(start, scheme)
    lessons = Lessons(graph, start, network, samples, lambda _: tick(0))
    size = min(max(len(taught) // _BATCHES_AN_EPOCH, _BATCH_SIZES[0]), _BATCH_SIZES[1])
    steps = settings.epochs * len(torch.split(taught, size))
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, settings.learning_rate, steps + 1, pct_start=_WARM_UP_SHARE, cycle_momentum=False
    )

    def learn(rows: Tensor) -> float:
        tick(schedule.last_epoch / steps)
        optimiser.zero_grad()
        loss = lessons.practise(rows, taught)
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        network.restrain(schedule.last_epoch / steps)
        return loss.item() * len(rows)

    @torch.no_grad()
    def examine(rows: Tensor) -> tuple[float, float]:
        losses, answers = zip(*map(lessons.attempt, torch.split(rows, size)), strict=True)
        loss = sum(float(each) * len(batch) for each, batch in zip(losses, answers, strict=True))
        return loss / len(rows), lessons.score(torch.cat(answers), rows)

    history = History(
        settings,
        lessons.teacher,
        lessons.score_name,
        lessons.score_unit,
        len(taught),
        len(held_out),
    )
    best = start
    for number in range(settings.epochs + 1):
        if number:
            shuffled = taught[torch.randperm(len(taught))]
            loss = sum(map(learn, torch.split(shuffled, size))) / len(taught)
        else:
            loss, _ = examine(taught)
        history = replace(
            history, epochs=(*history.epochs, Epoch(number, loss, *examine(held_out)))
        )
        if number and history.best.number == number:
            best = network.program()
        watch(history)
    return best, history


def _chosen(samples: Samples, indices: list[int]) -> Samples:
    return Samples(
        {name: np.stack([rows[i] for i in indices]) for name, rows in samples.rows.items()}
    )
