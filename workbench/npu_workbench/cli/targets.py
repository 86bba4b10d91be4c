"""targets: the chips and their settings."""

import click

from npu_workbench.cli.console import echo_table
from npu_workbench.targets.catalog import TARGETS, target_named
from npu_workbench.targets.options import setting_text


@click.command()
@click.argument("name", required=False)
def targets(name: str | None) -> None:
    """List the targets, or the settings of one."""
    if name is None:
        rows = [(t.name, t.title, t.accelerator, ", ".join(t.aliases)) for t in TARGETS]
        echo_table([("Target", "Chip", "Accelerator", "Also known as"), *rows])
        return
    target = target_named(name)
    click.echo(f"{target.title}. {target.emulation_basis}")
    for option in target.options:
        default = setting_text(option.of({})) or "none"
        text = f"{option.help} Takes {option.accepted}. Default: {default}."
        click.echo(f"\n{option.key}")
        click.echo(click.wrap_text(text, initial_indent="    ", subsequent_indent="    "))
