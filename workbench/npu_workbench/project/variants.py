"""What a project is compared with."""

from pathlib import Path

from msgspec import Struct

from npu_workbench.targets.options import Value


class Variant(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Whatever it leaves unsaid is as in the project."""

    source: Path | None = None
    """Another model, or another project, which brings its own data and settings."""
    target: str | None = None
    settings: dict[str, Value] = {}
    """Not checked until they are compared, so that a refused one is only a row that says so."""
