"""run: a bundle on samples."""

from pathlib import Path

import click

from npu_workbench.cli.console import progress_bar
from npu_workbench.cli.source import PATH
from npu_workbench.compiler.bundle import read_bundle
from npu_workbench.data.files import read_samples, write_outputs
from npu_workbench.emulator.engines import ENGINES, start_engine


@click.command()
@click.argument("bundle", type=PATH)
@click.option("--input", "data", type=PATH, required=True, metavar="DATA", help="The samples.")
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.npz", help="The results.")
@click.option("--engine", type=click.Choice(list(ENGINES)), default="emulator", show_default=True)
def run(bundle: Path, data: Path, output: Path, engine: str) -> None:
    """Run a bundle on samples. Writes one array per output, one sample a row."""
    if output.resolve() == data.resolve():
        raise click.BadParameter("it would overwrite the input.", param_hint="-o")
    program = read_bundle(bundle).program
    samples = read_samples(data, program.input_buffers)
    with progress_bar() as show:
        feeds = samples.feeds(program.input_buffers, lambda share: show("Run", share))
        write_outputs(output, list(map(start_engine(engine, program), feeds)))
    click.echo(f"Wrote {output}: {len(samples):,} rows of {', '.join(program.outputs)} (emulated)")
