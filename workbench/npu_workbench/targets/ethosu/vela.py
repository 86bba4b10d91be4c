"""Run Vela in a process of its own, and read what it says about each operator."""

import csv
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from npu_workbench.plugin import (
    NO_CONSOLE,
    InputError,
    Settings,
    TargetUnavailable,
    TfliteModel,
    Tick,
    encode_tflite,
    how_to_install,
    module_command,
    silent,
)
from npu_workbench.targets.ethosu.settings import VELA_SECONDS, Accelerator

MODEL, COMPILED = "model.tflite", "model_vela.tflite"

_LOG = "vela.log"
_POLL_SECONDS = 0.2
_LAST_LINES = 4
_WARNING = re.compile(r"^Warning \(.*\) operator: .*?, ofm: '(.*)'\nReason: ((?:.+\n)+)", re.M)
_UNSAFE_IN_REPORTS = re.compile(r'[^ -~]|"|(?<=]])>')
"""Vela escapes nothing in its CSV and XML."""


class VelaError(InputError):
    """Vela refused the model, crashed or took too long."""


@dataclass(frozen=True)
class Step:
    """What Vela made of one operator of its input. One that it removed has none."""

    operator: int
    subgraph: int | None
    """Which of the NPU's runs holds it. None on the CPU."""
    cycles: int
    staging: int
    """The bytes of SRAM in use meanwhile."""
    reason: str
    """Vela's words on why it is on the CPU: what it found, then the rule."""


@dataclass(frozen=True)
class Compilation:
    source: bytes
    compiled: bytes
    steps: tuple[Step, ...]
    """In running order."""
    summary_csv: str

    @property
    def summary(self) -> Mapping[str, str]:
        return next(csv.DictReader(self.summary_csv.splitlines()))

    @property
    def uses_npu(self) -> bool:
        """Vela reports success for a model that it leaves wholly to the CPU."""
        return any(step.subgraph is not None for step in self.steps)


def require_vela() -> None:
    if not (find_spec("ethosu") and find_spec("ai_edge_litert")):
        raise TargetUnavailable(
            f"The Ethos-U targets need Arm's compiler Vela, and LiteRT. {how_to_install('tflite')}"
        )


_latest: dict[tuple[bytes, tuple[str, ...]], Compilation] = {}
"""Placement, the hand-off and the budgets often ask about the same file."""


def compile_for(
    accelerator: Accelerator, model: TfliteModel, settings: Settings, tick: Tick = silent
) -> Compilation:
    model = model.renamed(dict(_plain_names(model)))
    key = source, arguments = encode_tflite(model), accelerator.arguments(settings)
    if key not in _latest:
        with TemporaryDirectory(prefix="npu-workbench-") as name:
            (folder := Path(name)).joinpath(MODEL).write_bytes(source)
            log = _run(folder, arguments, VELA_SECONDS.of(settings), tick)
            compilation = Compilation(
                source,
                (folder / COMPILED).read_bytes(),
                tuple(_steps(folder / "model_debug.xml", log, model)),
                next(folder.glob("model_summary_*.csv")).read_text("utf-8"),
            )
        _latest.clear()
        _latest[key] = compilation
    return _latest[key]


def _plain_names(model: TfliteModel) -> Iterator[tuple[str, str]]:
    for number, name in enumerate(model.tensors):
        if _UNSAFE_IN_REPORTS.search(name):
            yield name, f"{_UNSAFE_IN_REPORTS.sub('_', name)}#{number}"


def _run(folder: Path, arguments: tuple[str, ...], seconds: int, tick: Tick) -> str:
    """Gives what Vela printed. `tick` may stop it, by raising."""
    command = [*module_command("ethosu.vela"), MODEL, "--output-dir=.", "--enable-debug-db"]
    deadline = time.monotonic() + seconds
    with (folder / _LOG).open("wb") as output:
        vela = subprocess.Popen(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            creationflags=NO_CONSOLE,
        )
    try:
        while vela.poll() is None:
            if time.monotonic() > deadline:
                raise VelaError(
                    f"Vela was stopped after {seconds:,} s. "
                    f"If the model is very large, raise {VELA_SECONDS.key}."
                )
            tick(0.0)
            with suppress(subprocess.TimeoutExpired):
                vela.wait(_POLL_SECONDS)
    finally:
        vela.kill()
        vela.wait()
    log = (folder / _LOG).read_text("utf-8", errors="replace")
    if vela.returncode or not (folder / COMPILED).exists():
        said = [line for line in log.splitlines() if line.strip() and "dynamic sign" not in line]
        words = "\n".join(said[-_LAST_LINES:])
        raise VelaError(f"Vela cannot compile the model (exit code {vela.returncode}).\n{words}")
    return log


def _steps(debug_file: Path, log: str, model: TfliteModel) -> Iterator[Step]:
    """Vela splits an operator into many of its own, such as thirty for a Softmax."""
    tables = {
        table.get("name"): list(csv.DictReader((table.text or "").strip().splitlines()))
        for table in ElementTree.parse(debug_file).getroot()
        if table.get("name") in ("source", "perf")
    }
    operators = {row["id"]: int(row["ext_key"]) for row in tables["source"]}
    parts: dict[int, list[tuple[int | None, int, int]]] = defaultdict(list)
    runs, was_on_cpu, operator = 0, True, 0
    for row in tables.get("perf", ()):
        # What Vela adds by itself, such as a copy, is counted with the operator before it.
        if (index := operators.get(row["source_id"], -1)) in range(len(model.operators)):
            operator = index
        is_on_cpu = row["operator"] == "Passthrough"
        runs, was_on_cpu = runs + (was_on_cpu and not is_on_cpu), is_on_cpu
        subgraph = None if is_on_cpu else runs - 1
        parts[operator].append((subgraph, int(row["op_cycles"]), int(row["staging_usage"])))
    reasons = {name: words.strip() for name, words in _WARNING.findall(log)}
    for operator, own in parts.items():
        subgraphs, cycles, staging = zip(*own, strict=True)
        reason = next(filter(None, map(reasons.get, model.operators[operator].outputs)), "")
        subgraph = None if None in subgraphs else subgraphs[0]
        yield Step(operator, subgraph, sum(cycles), max(staging), reason)
