"""Feed the inputs that the data does not: state from its output, and the sample rate."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.data.kinds import RANDOM, data_files
from npu_workbench.data.preprocessing import Preprocessing, assignments
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.readers.signals import sample_rate_of
from npu_workbench.data.state import LikelyWiring
from npu_workbench.model.graph import Graph
from npu_workbench.model.roles import is_sample_rate, likely_state, selectors
from npu_workbench.project.project import Project


def branch_choices(project: Project, graph: Graph) -> dict[str, str]:
    """The values of the inputs that decide an If, where the settings or the sound tell them."""
    steps, data = project.preprocessing, project.calibration or project.evaluation
    constants, state = assignments(steps.constants), assignments(steps.feedback)
    choices = {}
    for name, compared in selectors(graph).items():
        if name in constants and name not in state:
            choices[name] = constants[name]
        elif name not in state and is_sample_rate(graph.tensors[name]):
            highest = max(compared, default=0)
            rate = _sample_rate(data, steps) or (highest if data in (None, RANDOM) else 0)
            # Any other rate would take the branch of a lower one.
            if rate and rate <= (highest or rate):
                choices[name] = f"{rate:g}"
    return choices


def find_wiring(project: Project, network: Graph, choices: Mapping[str, str]) -> LikelyWiring:
    """What the settings leave open. Data that feeds every input is taken as it is."""
    steps, data = project.preprocessing, project.calibration or project.evaluation
    feedback, constants = assignments(steps.feedback), assignments(steps.constants)
    _check_names(feedback, constants, [*(port.name for port in network.inputs), *choices])
    chosen = {name: value for name, value in choices.items() if name not in constants}
    if data is None or data == RANDOM or len(network.inputs) < 2:
        return LikelyWiring({}, chosen)
    state = likely_state(network, {*feedback, *feedback.values(), *constants})
    ports = [p.name for p in network.inputs if is_sample_rate(p) and p.name not in constants]
    rate = _sample_rate(data, steps) if ports else 0
    if state or rate:
        with suppress(InputError):
            read_samples(data, network.inputs, steps, is_labelled=False)
            return LikelyWiring({}, chosen)
    for name, compared in selectors(network).items():
        if name in ports and rate > (highest := max(compared, default=rate)):
            raise InputError(
                f"The sound is at {rate:,} Hz, and the model has a branch for {highest:,.0f} Hz. "
                f"Resample the file, or set constants={name}={rate}."
            )
    return LikelyWiring(state, chosen | dict.fromkeys(ports if rate else (), str(rate)))


def _check_names(
    feedback: Mapping[str, str], constants: Mapping[str, str], ports: list[str]
) -> None:
    for key, names in (("constants", constants), ("feedback", feedback)):
        if unknown := [name for name in names if name not in ports]:
            raise InputError(f"{key}: {unknown_name('input', unknown[0], ports)}")


def _sample_rate(data: Path | None, steps: Preprocessing) -> int:
    if data and data != RANDOM and not steps.sample_rate:
        with suppress(InputError):
            return sample_rate_of(data_files(data, steps.labels)[0])
    return steps.sample_rate
