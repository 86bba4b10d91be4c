"""Inputs that no file feeds: constants, and state that comes back from an output."""

import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryFile

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, without_batch
from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing, assignments, number_in
from npu_workbench.data.rows import LazyRows, fingerprint_of
from npu_workbench.data.samples import Port, Samples, flaw_in


def fixed_values(steps: Preprocessing, ports: Sequence[Port]) -> dict[str, Array]:
    """A row for each constant, and for each state as it is when a sequence starts.

    A constant that chose a branch is part of the network, and has no port any more.
    """
    texts = dict.fromkeys(assignments(steps.feedback), "0") | assignments(steps.constants)
    return {
        port.name: np.full(without_batch(port.shape), constant_for(port, texts[port.name]))
        for port in ports
        if port.name in texts
    }


def constant_for(port: Port, text: str) -> Array:
    """A single value of the port's type."""
    try:
        value = np.array(number_in(text))
    except ValueError:
        raise InputError(f"constants: '{text}' for input '{port.name}' is not a number.") from None
    if flaw_in(value, port.dtype):
        raise InputError(f"constants: input '{port.name}' is {port.dtype}, which {text} is not.")
    return value.astype(port.dtype)


def with_state(
    samples: Samples, ports: Sequence[Port], steps: Iterator[tuple[Arrays, Arrays]], key: str
) -> Samples:
    """The samples with the state that a model reaches at each, so that any can be run alone.

    `steps` are that model's inputs and outputs, and `key` tells it and its wiring from others.
    """
    history = _History(steps, ports)

    def fingerprint() -> str:
        return fingerprint_of([], key, samples.digest)()

    states = {
        port.name: LazyRows(len(samples), partial(history.state, port.name), fingerprint)
        for port in ports
    }
    return replace(samples, rows={**samples.rows, **states})


class _History:
    """Runs the model as far as it is asked, and keeps the states in a temporary file."""

    def __init__(self, steps: Iterator[tuple[Arrays, Arrays]], ports: Sequence[Port]) -> None:
        self._steps, self._ports = steps, ports
        self._record = np.dtype([(p.name, p.dtype, without_batch(p.shape)) for p in ports])
        self._count = 0
        self._failure: InputError | None = None
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)

    def state(self, name: str, index: int) -> Array:
        while self._count <= index:
            self._advance()
        self._file.seek(index * self._record.itemsize)
        record = np.frombuffer(self._file.read(self._record.itemsize), self._record)
        return np.array(record[name][0])

    def _advance(self) -> None:
        if self._failure:
            raise self._failure
        try:
            feed, _ = next(self._steps)
        except InputError as error:
            self._failure = error
            raise
        self._file.seek(0, os.SEEK_END)
        self._file.writelines(feed[port.name].tobytes() for port in self._ports)
        self._count += 1


@dataclass(frozen=True)
class LikelyWiring:
    """What the model and the data tell, beyond the settings of these names."""

    feedback: dict[str, str]
    constants: dict[str, str]

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(
            f"Input '{port}' is taken as state, fed by output '{output}' of the sample before."
            for port, output in self.feedback.items()
        )

    def added_to(self, steps: Preprocessing) -> Preprocessing:
        return replace(
            steps,
            feedback=(*steps.feedback, *map("=".join, self.feedback.items())),
            constants=(*steps.constants, *map("=".join, self.constants.items())),
        )
