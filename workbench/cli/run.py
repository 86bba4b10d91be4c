"""run: a bundle on samples."""

from pathlib import Path

import click

from npu_workbench.cli.console import notify, progress_bar
from npu_workbench.cli.source import PATH, settings_in
from npu_workbench.compiler.bundle import read_bundle
from npu_workbench.data.kinds import data_path
from npu_workbench.data.state import Feedback
from npu_workbench.emulator.engines import ENGINES, VENDOR_ENGINE, start_engine
from npu_workbench.errors import InputError, unknown_name
from npu_workbench.project.data_options import DATA_OPTIONS, preprocessing_of


@click.command()
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option("--input", "data", type=data_path, required=True, metavar="DATA", help="The samples.")
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.npz", help="The results.")
@click.option(
    "--engine",
    type=click.Choice([*ENGINES, VENDOR_ENGINE]),
    default="emulator",
    show_default=True,
    help="c is generated anew from the program. vendor loads the bundle's binary into the "
    "vendor's own emulator, so use it only on a bundle that you trust.",
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A data setting.")
def run(folder: Path, data: Path, output: Path, engine: str, settings: tuple[str, ...]) -> None:
    """Run a bundle on samples. Writes one array per output, one sample a row.

    The data is preprocessed as the bundle's calibration data was.
    """
    from npu_workbench.compiler.vendor_engine import engine_of_bundle
    from npu_workbench.data.files import read_samples, write_outputs

    if output.resolve() == data:
        raise click.BadParameter("it would overwrite the input.", param_hint="-o")
    bundle, changes = read_bundle(folder), settings_in(settings)
    program, compiled = bundle.program, bundle.manifest.settings
    for key in changes.keys() - DATA_OPTIONS.keys():
        if key in compiled:
            raise InputError(f"{key} is fixed in the bundle. Compile again to change it.")
        raise unknown_name("data setting", key, DATA_OPTIONS)
    steps = preprocessing_of({**compiled, **changes})
    feedback = Feedback.of(steps, program.input_buffers, program.outputs)
    samples = read_samples(data, program.input_buffers, steps, is_labelled=False)
    notify(*samples.notices)
    if engine == VENDOR_ENGINE:
        started = engine_of_bundle(folder, bundle.manifest)
    else:
        started = start_engine(engine, program)
    with progress_bar() as show:
        ran = feedback.run(started, samples, lambda done: show("Run", done))
        write_outputs(output, [outputs for _, outputs in ran])
    click.echo(f"Wrote {output}: {len(samples):,} rows of {', '.join(program.outputs)} (emulated)")
