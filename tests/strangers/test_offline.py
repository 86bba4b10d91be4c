"""Watch the system calls of the main job, and of every process that it starts."""

import ipaddress
import os
import re
import select
import shutil
import socket
import subprocess
import sys

import pytest

JOB = """
import sys
from npu_workbench.cli.main import workbench

for line in sys.argv[1:]:
    assert not workbench(line.split(), standalone_mode=False), line
"""


@pytest.fixture
def watched(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")

    def watched(*commands):
        """The calls that name an address. The package must switch telemetry off by itself."""
        calls = "trace=connect,bind,sendto,sendmsg,sendmmsg,execve"
        strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s", "200", "-e", calls, "-o", "calls"]
        environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
        done = subprocess.run(
            [*strace, sys.executable, "-c", JOB, *commands],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        if "Operation not permitted" in done.stderr:
            pytest.skip("processes may not be traced here")
        assert done.returncode == 0, done.stderr
        return (tmp_path / "calls").read_text("utf-8")

    return watched


def addresses_in(calls):
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls)
    return set(map(ipaddress.ip_address, found))


def test_the_main_job_uses_no_network_but_the_virtual_boards(watched):
    calls = watched(
        "check example:sine",
        "compile example:sine -o bundle",
        "run bundle --input random -o out.npz --engine c",
        "screenshot example:sine --view compile -o window.png",
        "validate example:sine --virtual host --samples 3",
    )
    assert "multiprocessing-fork" in calls, "the workers were watched"
    assert addresses_in(calls) == {ipaddress.ip_address("127.0.0.1")}
    ports = set(re.findall(r"sin_port=htons\((\d+)\)", calls)) - {"0"}
    assert len(ports) == 1, "besides the board's, such as a name server's or a proxy's"


def test_a_projects_port_waits_for_the_user(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as board:
        (path := tmp_path / "a.npuproj").write_text(
            'format = 1\nmodel = "example:sine/sine.onnx"\ntarget = "f28p55x"\n'
            'calibration = "random"\n[monitor.connection]\nsource = "serial"\n'
            f'port = "socket://127.0.0.1:{board.getsockname()[1]}"\n'
        )
        picture = ["screenshot", path, "--view", "monitor", "-o", tmp_path / "a.png"]
        command = [sys.executable, "-m", "npu_workbench", *picture]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert select.select([board], [], [], 0)[0] == [], "nobody has connected"
    assert "connect" in done.stderr.lower(), "Monitor was shown, and asks the user to"
