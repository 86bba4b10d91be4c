"""What Windows needs, where it can be held on any system."""

import ast
import zipfile
from pathlib import Path

import numpy as np

from npu_workbench.base.archive import save_record

SOURCE = Path(__file__).parent.parent / "workbench"
ONLY_ON_LINUX = {"register.py"}


def test_no_child_process_opens_a_console():
    starts = [
        (path.name, {word.arg for word in call.keywords})
        for path in SOURCE.rglob("*.py")
        if "import subprocess" in (text := path.read_text(encoding="utf-8"))
        for call in ast.walk(ast.parse(text))
        if isinstance(call, ast.Call)
        and ast.unparse(call.func) in ("subprocess.run", "subprocess.Popen")
    ]
    assert {name for name, words in starts if "creationflags" not in words} == ONLY_ON_LINUX


def test_a_record_has_the_same_bytes_on_windows(tmp_path, monkeypatch):
    record = {"weights": np.arange(4, dtype=np.int8)}
    save_record(tmp_path / "here.zip", record)
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "sys", type("System", (), {"platform": "win32"}))
        save_record(tmp_path / "there.zip", record)
    assert (tmp_path / "here.zip").read_bytes() == (tmp_path / "there.zip").read_bytes()
