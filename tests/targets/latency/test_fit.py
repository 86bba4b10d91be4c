"""The rates that ship are the fit, and the error that users are told is that of left-out rows."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.targets.catalog import TARGETS, target_named
from tests.targets.latency import networks
from tests.targets.latency.fitting import fitted, misses_left_out
from tests.targets.latency.published import ARM_STUDIES, STUDIES

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "compiling.md"
each_study = pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.targets[0])


def timing_of(study):
    (timing,) = {target_named(name).device.timing for name in study.targets}
    return timing


@each_study
def test_the_rates_are_the_fit_to_the_published_timings(study):
    timing = timing_of(study)
    fit = fitted(timing, study.terms, study.rows)
    for engine in study.terms:
        rates = astuple(getattr(timing, engine))
        assert rates == pytest.approx(astuple(getattr(fit, engine)), rel=0.005)
    macs = [sum(work.macs for work in row.works) for row in study.rows]
    assert timing.fitted_macs == (min(macs), max(macs))


@each_study
def test_the_stated_error_is_that_of_networks_left_out_of_the_fit(study):
    timing = timing_of(study)
    misses = np.array([miss for _, miss in misses_left_out(timing, study)])
    assert timing.error.median == pytest.approx(np.median(abs(misses)), abs=0.005)
    worst = np.exp(abs(np.log1p(misses)).max())
    assert worst <= timing.error.worst_factor < worst + 0.1


@each_study
def test_the_manual_states_that_error(study):
    error, networks = timing_of(study).error, {row.network for row in study.rows}
    figures = f"{len(networks)} | {len(study.rows)} | {100 * error.median:.0f} % | "
    lines = MANUAL.read_text(encoding="utf-8").partition("## Latency")[2].splitlines()
    (line,) = (line for line in lines if line.startswith(f"| `{study.targets[0]}`"))
    assert f"| {figures}{error.worst_factor:g}× |" in line


@pytest.mark.parametrize("core", ARM_STUDIES)
def test_the_arm_cores_rates_and_their_stated_error_are_those_of_the_fit(core):
    study = ARM_STUDIES[core]
    timing = timing_of(study)
    fit = fitted(timing, study.terms, study.rows)
    assert astuple(timing.float_cpu) == pytest.approx(astuple(fit.float_cpu), rel=0.005)
    misses = np.array([miss for _, miss in misses_left_out(timing, study)])
    median = round(100 * np.median(abs(misses)))
    worst = np.ceil(10 * np.exp(abs(np.log1p(misses)).max())) / 10
    assert f"median error {median} %, at worst a factor of {worst:g}" in timing.float_cpu_basis
    (line,) = (
        line for line in MANUAL.read_text("utf-8").splitlines() if line.startswith(f"| {core}")
    )
    assert f"| 5 | {len(study.rows)} | {median} % | {worst:g}× |" in line


def test_no_target_has_rates_without_published_timings():
    studied = {name for study in STUDIES for name in study.targets}
    assert {target.name for target in TARGETS if target.device.timing} == studied


@pytest.mark.parametrize(
    ("net", "published"),
    [
        (networks.resnet18(), 1.81e9),
        (networks.mobilenet_v1(), 569e6),
        (networks.mobilenet_v2(), 300e6),
    ],
    ids=["ResNet-18", "MobileNetV1", "MobileNetV2"],
)
def test_the_sketches_have_the_macs_of_the_real_networks(net, published):
    assert sum(work.macs for work in net.works) == pytest.approx(published, rel=0.005)
