"""What probably feeds the inputs that data does not. It is offered, and never assumed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import prod
from pathlib import Path

import numpy as np

from npu_workbench.data.kinds import data_files
from npu_workbench.data.preprocessing import Preprocessing, assignments
from npu_workbench.data.samples import Port
from npu_workbench.errors import InputError


@dataclass(frozen=True)
class LikelyWiring:
    feedback: dict[str, str]
    constants: dict[str, str]

    def __str__(self) -> str:
        state = [f"output '{by}' feeds back into '{port}'" for port, by in self.feedback.items()]
        rates = [f"'{port}' is the sample rate, {rate}" for port, rate in self.constants.items()]
        return f"It looks as if {', and '.join([*state, *rates])}."


def likely_wiring(
    path: Path, inputs: Sequence[Port], outputs: Sequence[Port], steps: Preprocessing
) -> LikelyWiring | None:
    """Of the inputs that are not wired yet. The first that is no whole number takes the data."""
    wired = assignments(steps.feedback)
    free = [port for port in inputs if port.name not in wired | assignments(steps.constants)]
    numbers = [port for port in free if prod(port.shape) == 1 and np.dtype(port.dtype).kind in "iu"]
    tensors = [port for port in free if port not in numbers]
    feedback = _state_among(tensors[1:], [o for o in outputs if o.name not in wired.values()])
    rate = _sample_rate(path, steps) if tensors and len(numbers) == 1 else 0
    constants = {numbers[0].name: str(rate)} if rate else {}
    return LikelyWiring(feedback, constants) if feedback or constants else None


def _state_among(inputs: Sequence[Port], outputs: Sequence[Port]) -> dict[str, str]:
    """Where several outputs have an input's shape, the likeness of their names decides."""
    pairs = [(port, output) for port in inputs for output in outputs if _may_feed(output, port)]
    pairs.sort(key=lambda pair: -SequenceMatcher(None, pair[0].name, pair[1].name).ratio())
    wires: dict[str, str] = {}
    for port, output in pairs:
        if output.name not in wires.values():
            wires.setdefault(port.name, output.name)
    return {port.name: wires[port.name] for port in inputs if port.name in wires}


def _may_feed(output: Port, port: Port) -> bool:
    """A negative size is one that is known only at run time."""
    if (output.dtype, len(output.shape)) != (port.dtype, len(port.shape)):
        return False
    return all(
        size < 0 or size == wanted for size, wanted in zip(output.shape, port.shape, strict=True)
    )


def _sample_rate(path: Path, steps: Preprocessing) -> int:
    from npu_workbench.data.signals import sample_rate_of  # The window needs no soundfile.

    with suppress(InputError):
        return sample_rate_of(data_files(path, steps.labels)[0])
    return steps.sample_rate
