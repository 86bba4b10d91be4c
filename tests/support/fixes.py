"""Fixes for tests of small networks, which Fix all would leave on the CPU for speed."""

from npu_workbench.api import models
from npu_workbench.base.progress import silent


def fixed_at_any_cost(project):
    entries = [entry for offer in models.offer_fixes(project, silent) for entry in offer.entries]
    return project.with_settings({"fixes": entries})
