"""run: a bundle on samples."""

from pathlib import Path

import click

from npu_workbench.cli.console import notify, progress_bar
from npu_workbench.cli.source import PATH, settings_in
from npu_workbench.compiler.bundle import MANIFEST, read_bundle
from npu_workbench.data.kinds import data_path
from npu_workbench.data.labels import label_places
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.state import Feedback
from npu_workbench.emulator.engines import ENGINES, VENDOR_ENGINE, start_engine
from npu_workbench.project.inputs import spare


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
    from npu_workbench.compiler.running import preprocessing_for
    from npu_workbench.compiler.vendor_engine import engine_of_bundle
    from npu_workbench.data.files import read_samples

    bundle = read_bundle(folder)
    program = bundle.program
    steps = preprocessing_for(bundle, data, settings_in(settings))
    own_files = (folder / name for name in (MANIFEST, *bundle.manifest.files))
    spare([data, *label_places(data, steps), *own_files], output)
    feedback = Feedback.of(steps, program.input_buffers, program.outputs)
    samples = read_samples(data, program.input_buffers, steps, is_labelled=False)
    notify(*samples.notices)
    if engine == VENDOR_ENGINE:
        started = engine_of_bundle(folder, bundle.manifest)
    else:
        started = start_engine(engine, program)
    with progress_bar() as show:
        ran = feedback.run(started, samples, lambda done: show("Run", done))
        write_outputs(output, (outputs for _, outputs in ran))
    click.echo(f"Wrote {output}: {len(samples):,} rows of {', '.join(program.outputs)} (emulated)")
