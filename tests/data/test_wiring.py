import numpy as np
import pytest
import soundfile

from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.state import LikelyWiring, likely_wiring
from npu_workbench.program.program import Buffer


def ports(dtype="float32", **shapes):
    return [Buffer(name, name, dtype, shape) for name, shape in shapes.items()]


@pytest.fixture
def sound(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(100), 22_050)
    return tmp_path / "a.wav"


def test_state_is_paired_by_shape_and_then_by_name_and_a_whole_number_is_the_rate(sound):
    inputs = ports("int64", sr=()) + ports(x=(1, 8), h=(2, 1, 4), c=(2, 1, 4))
    outputs = ports(y=(1, 8), c_next=(2, -1, 4), h_next=(-1, -1, -1))
    assert likely_wiring(sound, inputs, outputs, Preprocessing()) == LikelyWiring(
        {"h": "h_next", "c": "c_next"}, {"sr": "22050"}
    )
    wired = Preprocessing(feedback=("h=c_next",), constants=("sr=8000",))
    assert likely_wiring(sound, inputs, outputs, wired) == LikelyWiring({"c": "h_next"}, {})


def test_nothing_is_offered_without_a_sign(sound):
    table = sound.with_suffix(".csv")
    table.write_text("1\n2\n")
    for path, inputs in (
        (sound, ports(x=(1, 8))),
        (sound, ports(x=(1, 8), mask=(1, 4))),
        (sound, ports(x=(1, 8)) + ports("int64", rate=(), length=())),
        (table, ports(x=(1, 8)) + ports("int64", rate=())),
    ):
        assert likely_wiring(path, inputs, ports(y=(1, 8)), Preprocessing()) is None
