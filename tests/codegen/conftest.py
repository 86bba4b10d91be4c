import pytest

from tests.codegen.toolchains import SANITIZED, require


@pytest.fixture
def sanitized(monkeypatch):
    """Whatever the workbench builds allows no warning, and stops at any undefined behaviour."""
    require("gcc")
    monkeypatch.setenv("CC", "gcc")
    monkeypatch.setenv("CFLAGS", " ".join([*SANITIZED, "-O0"]))
    # The C has no heap, and the leak check cannot run in every container.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
