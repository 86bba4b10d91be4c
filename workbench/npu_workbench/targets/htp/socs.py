"""The chips whose HTP the compiler is asked about."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Soc:
    name: str
    soc_model: int
    """Qualcomm's number. Given a name that it does not know, the library picks another chip."""
    architecture: str


SOCS = (
    Soc("SM8550", 43, "v73"),
    Soc("SM8650", 57, "v75"),
    Soc("SM8750", 69, "v79"),
    Soc("SM8850", 87, "v81"),
)
