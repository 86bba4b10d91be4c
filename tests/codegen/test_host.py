"""Finding a compiler, and what the user reads when that or the build fails."""

import sys

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.codegen import host
from npu_workbench.codegen.host import CFailure, HostProgram, NoCompiler, find_compiler


@pytest.fixture
def bare(monkeypatch, tmp_path):
    """A computer with no compiler. Returns the only folder on its PATH."""
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(host, "find_spec", lambda _: None)
    return tmp_path


def install(folder, name):
    path = folder / (f"{name}.exe" if sys.platform == "win32" else name)
    path.touch(mode=0o755)
    return str(path)


def test_each_source_of_a_compiler_outranks_the_one_before(bare, monkeypatch):
    with pytest.raises(NoCompiler, match=r"pip install .*ziglang"):
        find_compiler()
    monkeypatch.setattr(host, "find_spec", lambda name: name == "ziglang")
    assert find_compiler() == [sys.executable, "-m", "ziglang", "cc"]
    clang = install(bare, "clang")
    assert find_compiler() == [clang]
    monkeypatch.setenv("CC", install(bare, "my compiler"))
    assert find_compiler() == [install(bare, "my compiler")]
    monkeypatch.setenv("CC", "clang -m32")
    assert find_compiler() == [clang, "-m32"]


@pytest.mark.parametrize(("value", "cause"), [("absent", "no such program"), ("'a", "quotation")])
def test_a_wrong_cc_is_named(bare, monkeypatch, value, cause):
    install(bare, "gcc")
    monkeypatch.setenv("CC", value)
    with pytest.raises(InputError, match=f"CC.*{cause}"):
        find_compiler()


def test_failures_carry_the_tool_s_words(sanitized):
    with pytest.raises(CFailure, match=r"(?s)The C compiler ended.*not today"):
        HostProgram({"main.c": "#error not today\n"}, ["main.c"])
    with pytest.raises(CFailure, match="The generated C ended with status 3"):
        HostProgram({"main.c": "int main(void) { return 3; }\n"}, ["main.c"]).run()


def test_the_build_folder_goes_with_its_program(sanitized):
    executable = HostProgram({"main.c": "int main(void) { return 0; }\n"}, ["main.c"])
    folder = executable.folder
    assert folder.is_dir()
    del executable
    assert not folder.exists()
