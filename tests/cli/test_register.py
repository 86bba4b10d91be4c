import shutil
import subprocess
import sys

import pytest

from tests.support.faults import wait_until

pytestmark = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which("gio") and shutil.which("update-mime-database")),
    reason="needs GLib's gio and shared-mime-info",
)


def test_glib_knows_a_project_and_opens_it_until_that_is_removed(cli, tmp_path, monkeypatch):
    def content_type():
        return subprocess.check_output(["gio", "info", "-a", "standard::*", project], text=True)

    monkeypatch.setenv("XDG_DATA_HOME", str(share := tmp_path / "share"))
    (project := tmp_path / "my net.npuproj").write_text("format = 1\n")
    program, seen = tmp_path / 'R&D $HOME "a\\b"', tmp_path / "seen"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {seen}.part\nmv {seen}.part {seen}\n')
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))

    cli("register")
    assert "application/x-npu-workbench-project" in content_type()
    entry = share / "applications" / "npu-workbench.desktop"
    subprocess.run(["gio", "launch", entry, project], check=True)
    wait_until(seen.exists)
    assert seen.read_text("utf-8").splitlines()[-2:] == ["--from-desktop", str(project)]

    cli("register", "--remove")
    assert "npu-workbench-project" not in content_type()
    assert not list(share.rglob("npu-workbench.*"))
