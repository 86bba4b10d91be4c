"""The examples do what the guides say."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from msgspec.structs import replace
from PIL import Image

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.readers.files import read_samples
from npu_workbench.live.sources.emulator import EmulatedSource
from npu_workbench.project.sources import examples, open_source
from npu_workbench_resources import EXAMPLES
from tests.codegen.toolchains import require

GUIDES = Path(__file__).parent.parent / "docs" / "guides"
LIMITS = {
    "sine-16": "mae=0.02",
    "sine": "mae=0.01",
    "sine-128": "mae=0.01",
    "motor-fault": "top1=95",
    "tone-detector": "top1=95",
    "segmenter": "miou=93",
    "detector": "map=70",
}


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Run a page's commands in an empty folder, and give what each printed."""

    def run(page):
        monkeypatch.chdir(tmp_path)
        blocks = re.findall(r"```sh\n(.*?)```", (GUIDES / page).read_text(encoding="utf-8"), re.S)
        commands = map(shlex.split, "".join(blocks).replace("\\\n", "").splitlines())
        return [cli(*arguments).stdout for _, *arguments in commands]

    return run


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_an_example_compiles_and_is_accurate_on_held_out_data(example, cli, tmp_path):
    compiled = cli("compile", example.source, "-o", tmp_path / "bundle").stdout
    assert "evaluation samples" in compiled
    assert (tmp_path / "bundle" / "vendor" / "model.onnx").is_file()
    cli("evaluate", example.source, "--no-layers", "--limit", LIMITS[example.name])
    with Image.open(example.picture) as picture:
        assert picture.mode == "RGBA"


def test_the_examples_stay_small():
    files = [path for path in EXAMPLES.rglob("*.*") if path.suffix != ".pyc"]
    assert sum(path.stat().st_size for path in files) < 1_500_000


def test_the_motors_fault_is_switched_while_it_runs():
    project = open_source("example:motor-fault", None)
    source = EmulatedSource(Pipeline(project))
    for number, fault in enumerate(project.preprocessing.classes):
        source.adjust(replace(project.stimulus, label=fault), probes=())
        traces = {trace.channels[0].name: trace.values for trace in source.advance(20).traces}
        assert np.mean(traces["fault class (emulator)"] == number) >= 0.9


def test_the_segmenter_plays_as_pictures():
    source = EmulatedSource(Pipeline(open_source("example:segmenter", None)))
    images = source.advance(1).images
    assert images["image"].shape == (64, 64, 3)
    truth = np.load(EXAMPLES / "segmenter/evaluation.npz")["targets"][0].argmax(axis=0)
    assert np.mean(images["mask (emulator)"].squeeze() == truth) > 0.95


@pytest.mark.parametrize("hertz", [400, 900, 1400])
def test_the_tone_detector_hears_a_whistle_and_its_pitch(hertz, tmp_path):
    project = open_source("example:tone-detector", None)
    wave = 0.3 * np.sin(2 * np.pi * hertz * np.arange(704) / 8000)
    np.savetxt(tmp_path / "whistle.csv", wave + np.random.default_rng(0).normal(0, 0.01, 704))
    pipeline = Pipeline(project)
    samples = read_samples(tmp_path / "whistle.csv", pipeline.network.inputs, project.preprocessing)
    features = np.reshape(samples.rows["log_mel"][0], (1, 1, 8, 32))
    heard = OnnxSession(project.model.read_bytes())({"log_mel": features})
    assert project.preprocessing.classes[heard["tone"].argmax()] == "whistle"
    assert 1000 * heard["pitch_khz"].item() == pytest.approx(hertz, rel=0.05)


def test_the_detector_guide_keeps_the_map_and_ends_in_a_hand_off(follow, cli, tmp_path):
    check, fix, *scored = follow("detector.md")
    assert "decode" in check
    assert re.search(r"Subgraphs +3 +1\n", fix)
    for printed in scored:
        assert float(re.search(r"^mAP +[\d.]+ % +([\d.]+) %", printed, re.M)[1]) > 78.4
    assert (tmp_path / "bundle" / "vendor" / "infer.py").is_file()


def test_the_sensor_guide_ends_with_the_virtual_boards_decisions(follow, tmp_path):
    require("gcc")
    follow("sensor.md")
    assert (tmp_path / "bundle" / "firmware" / "f28p55x" / "pins.h").is_file()
    recorded = np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)["decision"]
    assert set(recorded[np.isfinite(recorded)]) == {0}


def test_the_audio_guide_gains_from_16_bits(follow, tmp_path):
    *_, narrow, wide, _ = follow("audio.md")
    before, after = (
        float(re.search(r"SQNR of tone +([\d.]+)", each)[1]) for each in (narrow, wide)
    )
    assert after > before
    assert "30" in (tmp_path / "bundle" / "vendor" / "lpai.conf").read_text()


def test_the_board_guide_runs_the_model_on_a_recording(follow, tmp_path):
    require("gcc")
    follow("own-board.md")
    again = np.genfromtxt(tmp_path / "again.csv", delimiter=",", names=True)
    assert np.nanmean(abs(again["sine_emulator"] - np.sin(again["angle"]))) < 0.03


def test_the_review_guide_meets_its_limits(follow, tmp_path):
    assert "meets limits" in follow("review.md")[-1]
    assert {"runs.csv", "review.pdf", "overview.svg"} <= {path.name for path in tmp_path.iterdir()}


def test_the_segmenters_bottleneck_is_blamed_and_cured_by_16_bits(cli, tmp_path):
    fixes = "fixes=odd-kernel:down_conv_out,max-pool-cascade:context_out,softmax-on-width:mask"
    source, wide = ("example:segmenter", "--set", fixes), tmp_path / "wide.npuproj"
    blame = cli("evaluate", *source).stdout
    assert float(re.search(r"Cause\nbottleneck +([\d.]+) %", blame)[1]) > 80
    cli("widen", *source, "--goal", "sqnr=40", "-o", wide)
    cli("evaluate", wide, "--no-layers", "--limit", "sqnr=40")
    assert "0 of 20 nodes fall back" in cli("compile", wide, "-o", tmp_path / "bundle").stdout
    config = yaml.safe_load((tmp_path / "bundle/vendor/config.yaml").read_text(encoding="utf-8"))
    assert 'output_feature_16bit_names_list": "bottleneck_out' in json.dumps(config)


def test_the_detector_loses_map_in_an_8_bit_tail_and_the_advised_cut_wins_it_back(cli, tmp_path):
    narrow = ("--set", "quantize_tail=true", "--limit", "map=78")
    printed = cli("evaluate", "example:detector", *narrow, status=1).stdout
    assert "Concat 'detections' is most to blame" in printed
    cut = re.search(r"before its decode tail: (cut_outputs=[\w,]+)", printed)[1]
    source = ("example:detector", "--target", "enpu-v6", "--set", cut)
    compiled = cli("compile", *source, "-o", tmp_path / "bundle").stdout
    assert float(re.search(r"mAP is ([\d.]+) %", compiled)[1]) > 78.4
    assert (tmp_path / "bundle" / "tail.onnx").is_file()
