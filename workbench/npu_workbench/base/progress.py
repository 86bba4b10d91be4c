"""How a long computation says where it is. It may be stopped by an exception at any report."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

Item = TypeVar("Item")
Tick = Callable[[float], None]
"""Receives the share of the work that is done, from 0 to 1."""


def silent(_: object) -> None:
    """Drop a report."""


def ticking(items: Sequence[Item], tick: Tick) -> Iterator[Item]:
    for done, item in enumerate(items):
        tick(done / len(items))
        yield item


class Stage(StrEnum):
    OPEN = "Open the model"
    PLACE = "Place the nodes"
    CALIBRATE = "Collect float statistics"
    QUANTIZE = "Quantize"
    EVALUATE = "Compare with float"
    GENERATE = "Generate C"
    HAND_OFF = "Prepare the hand-off"
    CHECK = "Run the checks"
    BUNDLE = "Write the bundle"


class Aside(StrEnum):
    """Work that reports as a stage does, but is no part of compiling."""

    ANALYSE = "Find each layer's error"
    SEARCH = "Try settings"
    TRAIN = "Fine-tune"
    RUN = "Run"
    DRAW = "Lay out the graph"
    FIRMWARE = "Build the firmware"


@dataclass(frozen=True)
class Step:
    stage: Stage | Aside
    share: float
    """How much of the stage is done, from 0 to 1."""
    was_cached: bool = False


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Shown on standard error, and only in a terminal or a notebook."""
    from tqdm import tqdm  # late, as the window starts through this module too

    is_hidden = False if "ipykernel" in sys.modules else None
    with tqdm(total=1.0, disable=is_hidden, leave=False, bar_format="{l_bar}{bar}|") as bar:

        def show(title: str, share: float) -> None:
            bar.set_description(title, refresh=False)
            bar.update(share - bar.n)

        yield show


@contextmanager
def stage_progress() -> Iterator[Callable[[Step], None]]:
    with progress_bar() as show:
        yield lambda step: show(step.stage, step.share)
