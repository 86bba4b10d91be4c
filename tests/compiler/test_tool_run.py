import re
import signal
import subprocess
import sys
import time

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.vendor.tools import Invocation, ToolRun, save_locations, saved_locations
from npu_workbench.targets.vendor.handoff import Build
from tests.support.faults import is_alive, wait_until_gone
from tests.support.projects import project_of
from tests.support.vendor_results import NEVER_ENDS, TVMC, stand_in, vision_net


@pytest.fixture
def start(tmp_path):
    def start(*programs, arguments=(), root="/"):
        names = [stand_in(tmp_path / "bin", f"t{n}", text).stem for n, text in enumerate(programs)]
        build = Build(tuple((name, *arguments) for name in names), {"ROOT": "its folder"}, "out")
        (tmp_path / "out").mkdir()
        return ToolRun(
            Invocation.of(build, {"PATH": str(tmp_path / "bin"), "ROOT": root}), tmp_path
        )

    return start


def follow(run, until=lambda _: False):
    text = ""
    while not (run.has_ended or until(text)):
        text += run.poll()
        time.sleep(0.01)
    return text


def test_commands_run_in_order_and_no_shell_sees_their_words(start):
    root = "/a b/$HOME/*;é"
    first = "print(sys.argv[1:], 'é' * 70_000); Path('out/a').touch()"
    second = "print('then', os.environ['ROOT'], Path('out/a').exists(), file=sys.stderr)"
    run = start(first, second, arguments=("-I${ROOT}/x", "$PATH"), root=root)
    written = follow(run)
    text = written.replace("\r\n", "\n")
    assert f"['-I{root}/x', '$PATH'] {'é' * 70_000}\n" in text
    assert text.endswith(f"then {root} True\n")
    assert (run.failure, run.log.read_bytes().decode()) == ("", written)


def test_a_failure_stops_the_build(start):
    run = start("sys.exit(3)", "print('too far')")
    assert "too far" not in follow(run)
    assert re.match(r"t0\S* ended with exit status 3", run.failure)


def test_success_without_results_is_a_failure(start):
    run = start("pass")
    follow(run)
    assert "empty" in run.failure


def test_the_log_is_live_and_cancel_ends_the_whole_tree(start):
    run = start(NEVER_ENDS)
    text = follow(run, until=lambda text: "started" in text)
    processes = re.search(r"processes (\d+) (\d+)", text).groups()
    assert all(map(is_alive, processes))
    run.cancel()
    wait_until_gone(processes)
    assert (run.has_ended, run.failure) == (True, "The build was cancelled.")


def test_what_is_not_installed_is_named():
    with pytest.raises(InputError, match="Say where NO_SUCH_ROOT is: its folder"):
        Invocation.of(Build((("tool",),), {"NO_SUCH_ROOT": "its folder"}, "out"), {})
    with pytest.raises(InputError, match="no-such-tool was not found"):
        Invocation.of(Build((("no-such-tool",),), {}, "out"), {})


def test_locations_are_kept_for_each_family(tmp_path):
    save_locations("one", {"PATH": f' "{tmp_path}" ', "ROOT": str(tmp_path)})
    save_locations("one", {"ROOT": ""})
    assert (saved_locations("one"), saved_locations("two")) == ({"PATH": str(tmp_path)}, {})
    with pytest.raises(InputError, match="Cannot find"):
        save_locations("one", {"PATH": str(tmp_path / "absent")})
    (tmp_path / "home/tools.toml").write_text("one = 1")
    with pytest.raises(InputError, match=r"tools\.toml is damaged"):
        saved_locations("one")


@pytest.fixture
def sine_tools(tmp_path):
    folder = stand_in(tmp_path / "bin", "tvmc", TVMC).parent
    return ("--location", f"PATH={folder}", "--location", f"C2000_CG_ROOT={tmp_path}")


def test_build_runs_the_tools_on_a_copy_of_the_vendor_folder(cli, tmp_path, sine_tools):
    source = ("example:sine", "--set", "fixes=")
    result = cli("build", *source, "-o", tmp_path / "first", *sine_tools)
    assert f"--cross-compiler={tmp_path}/bin/cl2000" in result.stderr
    assert "(measured)" in result.stdout
    assert "2 software, 3 fallback" in result.stdout
    cli("compile", *source, "-o", tmp_path / "bundle")
    vendor = tmp_path / "bundle/vendor"
    for path in vendor.rglob("*.*"):
        assert (tmp_path / "first" / path.relative_to(vendor)).read_bytes() == path.read_bytes()
    assert "not empty" in cli("build", *source, "-o", tmp_path / "first", status=2).stderr
    stand_in(tmp_path / "bin", "tvmc", "sys.exit('no licence')")  # its location is remembered
    assert "no licence" in cli("build", *source, "-o", tmp_path / "second", status=1).stderr


def test_build_writes_nothing_without_the_tools(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("C2000_CG_ROOT", raising=False)
    assert "C2000_CG_ROOT" in cli("build", "example:sine", "-o", tmp_path / "b", status=2).stderr
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize("refine", [False, True])
def test_tidl_results_of_the_hand_off_model_lead_back(cli, tmp_path, request, refine):
    """With Refine, the compiler is given a QDQ model with many more nodes."""
    program = f"""
sys.path.insert(0, {str(request.config.rootpath)!r})
from tests.support.vendor_results import write_artifacts
print(write_artifacts(Path("model.onnx"), Path.cwd() / "artifacts", {{"pool": "Too wide"}}))
"""
    folder = stand_in(tmp_path / "bin", "python3", program).parent
    project = project_of(vision_net(), tmp_path, "am67a")
    printed = cli(
        *("build", project.model, "--target", "am67a", "--calibration", project.calibration),
        *("--set", f"refine={refine}", "-o", tmp_path / "build"),
        *("--location", f"PATH={folder}", "--location", f"TIDL_TOOLS_PATH={folder}"),
    ).stdout
    assert "agrees with the prediction on 6 of 6 nodes" in printed
    assert "Warning" not in printed


def test_ending_the_command_ends_the_tools(tmp_path, sine_tools):
    stand_in(tmp_path / "bin", "tvmc", NEVER_ENDS)
    arguments = ["-m", "npu_workbench", "build", "example:sine", "-o", tmp_path / "b", *sine_tools]
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as child:
        line = next(line for line in child.stderr if "started" in line)
        child.send_signal(signal.SIGTERM)
    wait_until_gone(line.split()[1:3])
