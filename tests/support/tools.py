"""What a test does when a tool that it needs is missing."""

import os

import pytest


def not_installed(what):
    """In CI a skip would hide it."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"not installed: {what}")
