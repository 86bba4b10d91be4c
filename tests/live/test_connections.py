import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.project.connections import (
    DapOptions,
    EmulatorConnection,
    PortConnection,
    VirtualConnection,
)
from npu_workbench.project.file import load_project, save_project

FORMAT_1 = """format = 1
model = "m.onnx"
target = "f28p55x"
[monitor.connection]
port = "COM7"
protocol = "dap"
signed = true
machine = "qemu"
recording = "take.csv"
"""


def test_a_project_of_format_1_keeps_the_set_up_of_every_source(tmp_path):
    (path := tmp_path / "old.npuproj").write_text(FORMAT_1)
    project = load_project(path)
    monitor, port = (
        project.monitor,
        PortConnection("COM7", protocol="dap", dap=DapOptions(signed=True)),
    )
    assert monitor.connection == EmulatorConnection()
    assert monitor.with_source("virtual").connection == VirtualConnection("qemu")
    assert monitor.with_source("recording").connection.files == [tmp_path.resolve() / "take.csv"]
    assert (
        monitor.with_source("serial").with_source("virtual").with_source("serial").connection
        == port
    )
    save_project(project, path)
    assert load_project(path) == project

    path.write_text(FORMAT_1 + 'source = "serial"')
    assert load_project(path).monitor.connection == port
    path.write_text(FORMAT_1 + "bord = 9600")
    with pytest.raises(InputError, match="bord"):
        load_project(path)
