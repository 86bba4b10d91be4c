"""Real compilers and emulated processors for the generated C."""

import shutil
import subprocess

from npu_workbench.codegen.sources import GoldenVector
from npu_workbench.engines.emulator import Emulator
from npu_workbench_resources import FOLDER
from tests.support.tools import not_installed

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZED = [*STRICT, "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover"]
BOARD = FOLDER / "firmware" / "mps2-an386"
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        not_installed(", ".join(missing))


def golden_vectors(program, rows):
    emulator, (buffer,) = Emulator(program), program.input_buffers
    feeds = [{buffer.name: row.reshape(buffer.shape).astype(buffer.dtype)} for row in rows]
    return [GoldenVector(feed, emulator(feed)) for feed in feeds]


def write_files(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="ascii")


def call(folder, *command):
    """Returns all that the command printed."""
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def on_cortex_m4(folder, sources, flags=("-O2",)):
    """Build for the emulated board, run, and return the console's text."""
    board = [f"-I{BOARD}", BOARD / "board.c", "-T", BOARD / "memory.ld", "-nostartfiles"]
    library = ["--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections", "-lm"]
    compiler = ["arm-none-eabi-gcc", *CORTEX_M4, *STRICT, *flags]
    call(folder, *compiler, *sources, *board, *library, "-o", "firmware.elf")
    machine = ["-M", "mps2-an386", "-nic", "none", "-icount", "shift=0", "-no-reboot"]
    console = ["-display", "none", "-monitor", "none", "-serial", "file:console.txt"]
    call(folder, "qemu-system-arm", *machine, *console, "-kernel", "firmware.elf")
    return (folder / "console.txt").read_text("utf-8")
