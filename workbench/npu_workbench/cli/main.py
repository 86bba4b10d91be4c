"""The npu-workbench command."""

import signal
import sys
from io import TextIOWrapper
from typing import Any

import click

from npu_workbench import __version__
from npu_workbench.base.errors import InputError, system_refusal
from npu_workbench.cli.boards import collect, label, monitor, ports, validate
from npu_workbench.cli.check import check, fix
from npu_workbench.cli.compare import compare
from npu_workbench.cli.compile import compile_command, run, train
from npu_workbench.cli.console import keep_as_text, notify
from npu_workbench.cli.evaluate import evaluate
from npu_workbench.cli.export import export
from npu_workbench.cli.register import register
from npu_workbench.cli.targets import targets, versions
from npu_workbench.cli.tune import tune, widen
from npu_workbench.cli.vendor import build, import_settings, read_back
from npu_workbench.cli.window import report, screenshot, window
from npu_workbench.targets.catalog import PLUG_IN_WARNINGS


class _BadInput(click.ClickException):
    exit_code = 2


class _Workbench(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command, or with a source or an option in its place, open the window."""
        first = args[0] if args else "."
        is_group_option = first in ("--version", *ctx.help_option_names)
        if not is_group_option and not first.isalpha() and first not in self.commands:
            args = ["window", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        notify(*PLUG_IN_WARNINGS)
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error
        except MemoryError as error:
            raise _BadInput(f"This computer has too little memory for that. {error}") from error
        except BrokenPipeError:
            raise  # The reader has had enough, as `head` does. click ends quietly.
        except OSError as error:
            raise _BadInput(str(system_refusal(error))) from error


@click.group(
    cls=_Workbench,
    commands=[
        window,
        check,
        fix,
        export,
        evaluate,
        tune,
        widen,
        compare,
        compile_command,
        build,
        read_back,
        import_settings,
        monitor,
        collect,
        ports,
        validate,
        label,
        run,
        train,
        screenshot,
        report,
        targets,
        versions,
        register,
    ],
    subcommand_metavar="[SOURCE] | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def workbench() -> None:
    """Take a neural network to an edge accelerator. Without a command, open the window.

    SOURCE is an .onnx or .tflite file, an .npuproj project or example:NAME.

    Exit status: 0 done, 1 a blocked node or a failed check, 2 bad input.
    """


def main() -> None:
    # As an exception, it lets drafts and temporary files be cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        # Redirected output on Windows would otherwise be in a code page that lacks most names.
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
            keep_as_text(stream)
    workbench(prog_name="npu-workbench")
