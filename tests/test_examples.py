"""The examples do what their pages say."""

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
from tests.targets.latency.published import f28p55x_rows

DOCS = Path(__file__).parent.parent / "docs"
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
        blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)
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


def test_the_table_of_widths_is_what_compare_prints_beside_tis_times(follow):
    (printed,) = follow("examples.md")
    header, _, *runs = (re.split(r"\s{2,}", line) for line in printed.splitlines()[:5])
    page = (DOCS / "examples.md").read_text(encoding="utf-8")
    for width, cells in zip((16, 64, 128), runs, strict=True):
        run = dict(zip(header, cells[1:], strict=True))
        published = (row for row in f28p55x_rows() if row.network.endswith(f"width {width}"))
        expected = [
            str(width),
            f"{float(run['MAE']):.3f}",
            *(run[column] for column in ("Flash", "RAM", "CPU alone", "Latency")),
            *(f"{row.seconds * 1e6:g} µs" for row in published),
        ]
        assert f"| {' | '.join(expected)} |" in page


def test_the_sine_tutorial_ends_with_a_sine_from_the_virtual_board(follow, tmp_path):
    pytest.importorskip("torch")
    check, *_ = follow("tutorial-sine.md")
    assert "software: Gemm 'dense1'" in check
    recorded = np.genfromtxt(tmp_path / "sine.csv", delimiter=",", names=True)
    assert np.nanmean(abs(recorded["sine"] - np.sin(recorded["angle"]))) < 0.03


def test_the_segmenter_tutorial_cures_the_fallbacks_and_the_bottleneck(follow, cli, tmp_path):
    check, fix, blame, *_, compiled = follow("tutorial-segmenter.md")
    assert set(re.findall(r"fallback: \w+ '(\w+)'", check)) == {"down_conv", "context", "softmax"}
    assert re.search(r"Subgraphs +3 +1\n", fix)
    assert float(re.search(r"Output SQNR +([\d.]+) dB", blame)[1]) == pytest.approx(24, abs=1)
    assert float(re.search(r"Cause\nbottleneck +([\d.]+) %", blame)[1]) > 80
    assert "0 of 20 nodes fall back" in compiled
    config = yaml.safe_load((tmp_path / "bundle/vendor/config.yaml").read_text(encoding="utf-8"))
    assert 'output_feature_16bit_names_list": "bottleneck_out' in json.dumps(config)

    best_of_8_bits = ("--set", "refine=true", "--set", "advanced_options:quantization_scale_type=4")
    cli(
        "evaluate",
        "example:segmenter",
        *best_of_8_bits,
        "--no-layers",
        "--limit",
        "sqnr=40",
        status=1,
    )


def test_the_detector_tutorial_loses_map_in_the_tail_and_wins_it_back(follow, cli, tmp_path):
    for printed in follow("tutorial-detector.md"):
        assert float(re.search(r"mAP is ([\d.]+) %", printed)[1]) > 78.4
    assert (tmp_path / "bundle" / "tail.onnx").is_file()
    narrow = ("--set", "quantize_tail=true", "--limit", "map=78")
    printed = cli("evaluate", "example:detector", *narrow, status=1).stdout
    assert "Concat 'detections' is most to blame" in printed
    assert "before its decode tail: cut_outputs=boxes8_out,boxes16_out,classes8_out," in printed
