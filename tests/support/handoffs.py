"""A project's vendor folder, written out."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.targets.vendor.handoff import HandOff

HOSTILE = "a \"b\", 'c' */ ../$(touch x) `d` #: {e}\n模型"


def handed_over(project, folder):
    """The pipeline, its hand-off, and the folder that holds the files."""
    pipeline = Pipeline(project)
    hand_off = pipeline.hand_off
    assert isinstance(hand_off, HandOff), hand_off
    for name, content in hand_off.files.items():
        path = folder / "vendor" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return pipeline, hand_off, folder / "vendor"


def run_script(vendor, script, *arguments, status=0, environment=None, **act):
    """One of TIDL's scripts, against the stand-in, which `act` directs."""
    site = vendor.parent / "site"
    site.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("tidl_provider.py"), site / "sitecustomize.py")
    paths = [
        str(site),
        str(Path(__file__).parents[2]),
        *filter(None, [os.environ.get("PYTHONPATH")]),
    ]
    given = {"PYTHONPATH": os.pathsep.join(paths), "STAND_IN": json.dumps(act)}
    given |= (
        {} if act.get("board") else {"TIDL_TOOLS_PATH": str(site), "LD_LIBRARY_PATH": str(site)}
    )
    result = subprocess.run(
        [sys.executable, vendor / script, *arguments],
        env=os.environ | given | (environment or {}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result
