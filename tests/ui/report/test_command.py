import hashlib
import json
import re
import shlex
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.analysis.accuracy.score import Accuracy, Split
from npu_workbench.api.models import fix_all
from npu_workbench.base.progress import silent
from npu_workbench.live.scope.summary import CaptureSummary
from npu_workbench.live.signals import Health, State
from npu_workbench.live.validation import StageTime, Validation
from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project
from npu_workbench.project.review import Review, Snapshot
from npu_workbench.report.capture import encode_capture
from npu_workbench.tasks.metrics import Metric
from npu_workbench_resources import EXAMPLES
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.support.reports import (
    FOREIGN_SVG,
    FORMULA,
    HOSTILE,
    Page,
    json_report,
    pdf_pages,
    pdf_words,
    poppler,
    svg_text,
)
from tests.support.vendor_results import cycle_table, vision_net, write_artifacts


@pytest.fixture(autouse=True)
def _one_application(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report_of(cli, tmp_path):
    def run(*arguments, status=0):
        if isinstance(arguments[0], Project):
            save_project(arguments[0], tmp_path / "p.npuproj")
            arguments = ("p.npuproj", *arguments[1:])
        cli("report", *arguments, "-o", "r.json", status=status)
        return json_report(tmp_path / "r.json")

    return run


def words_of(blocks):
    return json.dumps(blocks, ensure_ascii=False)


def test_the_figures_are_those_of_the_bundle_and_the_command_makes_them_again(
    cli, report_of, tmp_path
):
    report = report_of("example:sine", "--set", "refine=true")
    cli("compile", "example:sine", "--set", "refine=true", "-o", "b")
    manifest, sections = json.loads((tmp_path / "b/manifest.json").read_bytes()), report["sections"]
    assert report["answers"]["accuracy"]["value"] == manifest["accuracy"]["metrics"][0]["quantized"]
    used = [row[1]["value"] for row in sections["memory"][0]["rows"]]
    assert used == [manifest["budgets"]["memory"][each]["used"] for each in ("flash", "ram")]
    checks = [(row[0], row[1]["text"].lower()) for row in sections["checks"][0]["rows"]]
    judged = (check for check in manifest["checks"] if check["status"] != "estimated")
    assert checks == [(check["title"], check["status"]) for check in judged]
    model, calibration, _ = (row[2]["text"] for row in sections["reproduction"][0]["rows"])
    assert model == hashlib.sha256((EXAMPLES / "sine/sine.onnx").read_bytes()).hexdigest()
    assert calibration == manifest["calibration"]["sha256"]
    figures = [b for blocks in sections.values() for b in blocks if '"number"' in words_of(b)]
    figures += [b for each in sections.values() for b in each if b["type"] in ("bars", "graph")]
    assert {each["basis"] for each in figures} == {"predicted", "emulated", "estimated"}
    assert list(sections)[-1] == "unmeasured"

    shutil.copytree(EXAMPLES / "sine", tmp_path, dirs_exist_ok=True)
    command = shlex.split(dict(sections["reproduction"][-1]["rows"])["Command"]["text"])
    assert report_of(*command[2:-2])["answers"] == report["answers"]


def test_every_fallback_is_given_with_reason_source_and_remedy(cli, report_of, tmp_path):
    arguments = (vision_net(pool=5).save(tmp_path), "--target", "am67a")
    report, checked = report_of(*arguments), json.loads(cli("check", *arguments, "--json").stdout)
    tables = [dict(block["rows"]) for block in report["sections"]["fallbacks"][1:]]
    reasons = [(node, reason) for node in checked["nodes"] for reason in node["reasons"]]
    assert reasons
    for node, reason in reasons:
        (table,) = (each for each in tables if each["Reason"] == reason["message"])
        assert node["name"] in table["Nodes"]["names"]
        assert table["Remedy"] == reason["remedy"]
        assert table["Source"]["url"] in reason["source"]
    assert report["answers"]["accuracy"]["headline"] == "Not known"
    for topic in ("quantization", "accuracy", "layers", "memory", "latency", "checks"):
        assert "no calibration data" in words_of(report["sections"][topic])


@pytest.mark.parametrize(
    ("arguments", "answer", "headline", "status"),
    [
        (["--set", "flash_kib=1"], "fit", "No", 1),
        (["--target", "cortex-m4"], "fit", "Depends on the chip", 0),
        (["--calibration", "random"], "accuracy", "Not known", 0),
    ],
)
def test_the_first_page_promises_no_more_than_is_known(
    report_of, arguments, answer, headline, status
):
    report = report_of("example:sine", *arguments, status=status)
    assert report["answers"][answer]["headline"] == headline


def test_an_applied_fix_is_listed_with_its_check(cli, report_of, tmp_path):
    arguments = (vision_net(pool=5).save(tmp_path), "--target", "am67a")
    checked = json.loads(cli("check", *arguments, "--json").stdout)
    (node,) = (node for node in checked["nodes"] if node["placement"] == "fallback")
    project = Project(arguments[0], "am67a")
    report = report_of(project.with_settings({"fixes": fix_all(project, silent).setting}))
    ((_, kind, change, nodes),) = report["sections"]["fixes"][0]["rows"]
    assert (kind["text"], change["value"], nodes["names"]) == ("Exact", 0, [node["name"]])
    assert report["answers"]["offload"]["tone"] == "good"


def test_a_decode_tail_that_is_kept_on_the_cpu_is_nothing_to_look_into(report_of):
    report = report_of("example:detector")
    assert report["answers"]["offload"]["tone"] == "good"
    assert "on the CPU" in report["answers"]["offload"]["detail"]
    assert not re.search(r"fall|CPU", words_of(report["open_points"]))


def test_a_missed_limit_is_still_open(report_of, tmp_path):
    project = Project(vision_net(pool=5).save(tmp_path), "am67a", limits={"fallbacks": 0})
    first = report_of(project, status=1)["open_points"][0]
    assert (first["tone"], "at most 0" in first["text"]) == ("bad", True)


def test_results_are_shown_as_measured_only_for_their_own_model(report_of, tmp_path):
    model, cycles = vision_net(pool=3).save(tmp_path), tmp_path / "perf.csv"
    write_artifacts(model, tmp_path / "artifacts", {"gate": "No table"})
    cycles.write_text(cycle_table({1: 1000, 2: 1_250_000, 3: 2000, 4: 40_000, 5: 1000}))
    project = Project(model, "am67a", results=(tmp_path / "artifacts", cycles))
    sections = report_of(project)["sections"]
    assert {block.get("basis") for block in sections["vendor"]} - {None} == {"measured"}
    assert "No table" in words_of(sections["vendor"])
    assert "A board has measured: latency" in words_of(sections["unmeasured"])
    sections = report_of(replace(project, model=EXAMPLES / "sine/sine.onnx"))["sections"]
    assert "not used" in sections["vendor"][0]["text"]
    assert "Nothing in this report has been measured" in words_of(sections["unmeasured"])


@pytest.mark.parametrize(
    ("source", "basis", "settings", "matches", "is_measured"),
    [
        ("serial", "measured on the board", {}, 8, True),
        ("serial", "measured on the board", {}, 7, True),
        ("serial", "measured on the board", {"weight_bits": "4"}, 8, False),
        ("serial", "timed under QEMU, not on a board", {}, 8, False),
        ("virtual", "measured on the board", {}, 8, False),
    ],
)
def test_only_a_real_board_under_the_present_settings_settles_accuracy(
    report_of, tmp_path, source, basis, settings, matches, is_measured
):
    model, picture, capture = EXAMPLES / "sine/sine.onnx", tmp_path / "p.svg", tmp_path / "c.json"
    accuracy = Accuracy(8, Split(), (Metric("Top-1", "%", 87.5, 100.0),), np.zeros((0, 2)))
    times = (StageTime("infer", 2e-4, 1e-4, 3e-4),)
    result = Validation(HOSTILE, 8, matches, 0.0, None, accuracy, times, basis, True, ())
    summary = CaptureSummary(source, 1.0, Health(State.LATE), None, result)
    capture.write_bytes(encode_capture(summary))
    picture.write_text(FOREIGN_SVG)
    then = {"model": hashlib.sha256(model.read_bytes()).hexdigest()[:12], "target": "f28p55x"}
    then |= {"refine": "true", **settings}
    review = Review(snapshots=(Snapshot(picture, "Bench", None, then, capture),))
    report = report_of(Project(model, "f28p55x", review=review), status=int(matches < 8))
    assert "87.5 %" in words_of(report["sections"]["monitor"])
    remaining = {row[0] for row in report["sections"]["unmeasured"][1]["rows"]}
    assert remaining.isdisjoint({"Accuracy", "Latency"}) == is_measured


def test_names_and_notes_stay_text_and_a_foreign_picture_brings_nothing_along(cli, tmp_path):
    net = Net((1, 4, 16, 16))
    net.conv(4, name="<script>")
    net.add("Erf", name=FORMULA)
    net.add("Relu", name="bell\x07&amp;")
    (picture := tmp_path / "foreign.svg").write_text(FOREIGN_SVG)
    lost = Snapshot(tmp_path / "lost.svg", "Lost", capture=picture)
    review = Review(
        f"</title>{HOSTILE}", f"{HOSTILE}\n{FORMULA}", (), (Snapshot(picture, '"><b>'), lost)
    )
    save_project(replace(project_of(net, tmp_path, "am67a"), review=review), tmp_path / "p.npuproj")
    for name in ("r.html", "r.pdf"):
        cli("report", "p.npuproj", "--omit", "accuracy", "-o", name)

    page = Page(tmp_path / "r.html")
    assert page.tags.isdisjoint({"script", "b", "link", "iframe", "svg", "object"})
    assert all(value.startswith(("#", "https://")) for n, value in page.attributes if n == "href")
    assert ("alt", '"><b>') in page.attributes
    assert not any(re.search("<script|outside|alert", svg) for svg in page.svgs)
    drawn = " ".join(map(svg_text, page.svgs))
    assert all(text in drawn for text in ("<script>", FORMULA, "&amp;", "kept words"))
    printed = "".join(pdf_pages(tmp_path / "r.pdf"))
    assert "kept words" in printed
    for text in (page.text, printed):
        assert all(
            part in text
            for part in (HOSTILE, FORMULA, '"><b>', "lost.svg is missing", "is damaged")
        )
    assert len(poppler("pdfimages", "-list", "r.pdf").splitlines()) == 2, "only the list's head"


def test_long_content_is_paged_with_repeated_heads_and_stays_within_the_margins(cli, tmp_path):
    net = Net((1, 4, 32, 32))
    for size in range(2, 32):
        net.conv(4, 1, name=f"/backbone/{'stage_' * 25}{size}/Conv")
        net.add("MaxPool", kernel_shape=[size, 5], pads=[0, 2, size - 1, 2])
    notes = "\n".join(f"Remark number {number}." for number in range(70))
    cli("report", net.save(tmp_path), "--target", "am67a", "--notes", notes, "-o", "r.pdf")
    pages = pdf_pages(tmp_path / "r.pdf")
    assert all(f"Page {n} of {len(pages)}" in page for n, page in enumerate(pages, 1))
    assert all(len(page.split()) > 20 for page in pages)
    assert all(question in pages[0] for question in ("it fit?", "offloaded?", "lost?", "open?"))
    text = "".join(pages)
    assert all(line in text for line in notes.splitlines())
    assert all(f"maxpool{number}" in text for number in range(1, 60, 2))
    assert any("(continued)" in page.lstrip().splitlines()[0] for page in pages)
    number, listed = re.search(r"(\d+) +Reproduction +(\d+)", text).groups()
    assert re.search(rf"^ *{number} +Reproduction$", pages[int(listed) - 1], re.MULTILINE)
    boxes = np.array([box for _, *box in pdf_words(tmp_path / "r.pdf")])
    assert (boxes.min(axis=0) > 38).all()
    assert (boxes[:, 2:].max(axis=0) < (552, 825)).all()
    assert (boxes[:, 3] - boxes[:, 1]).min() > 4.5


def test_sections_can_be_left_out_but_not_the_closing_one(report_of):
    report = report_of(
        EXAMPLES / "sine/sine.onnx", "--target", "am67a", "--omit", "memory", "--title", "Gate 2"
    )
    assert report["title"] == "Gate 2"
    assert {"latency", "unmeasured"} <= report["sections"].keys() - {"memory"}
    assert "memory" not in report["sections"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "r.docx"], ".html, .pdf or .json"),
        (["--calibration", "absent.npy", "-o", "r.pdf"], "absent.npy"),
        (["--title", "x" * 200, "-o", "r.pdf"], "too long"),
    ],
)
def test_a_report_that_cannot_be_written_says_why(cli, tmp_path, arguments, cause):
    assert cause in cli("report", "example:sine", *arguments, status=2).stderr
    assert not list(tmp_path.glob("r.*"))
