import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from npu_workbench.cli.main import workbench  # also switches onnxruntime's telemetry off

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

QUICK = (
    "data",
    "engines",
    "model",
    "project",
    "tasks",
    "test_docs.py",
    "test_stored.py",
)
"""Under tests/. Together they take less than a minute on two cores."""


def pytest_xdist_setupnodes():
    """The tests run side by side, a core each. Idle BLAS threads would spin on the others'."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def pytest_itemcollected(item):
    place = item.path.relative_to(Path(__file__).parent).as_posix()
    if place.startswith(QUICK) and "corpus" not in item.fixturenames:
        item.add_marker(pytest.mark.quick)


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_WORKBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NPU_WORKBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def qapp():
    """Started as the commands that draw start it, with their fonts."""
    from npu_workbench_ui.application import start_offscreen

    return start_offscreen()


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("NPU_WORKBENCH_CORPUS"):
        pytest.skip("NPU_WORKBENCH_CORPUS is not set")
    return Path(os.environ["NPU_WORKBENCH_CORPUS"]).resolve()


@pytest.fixture
def cli():
    """Run a command, and check its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(workbench, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
