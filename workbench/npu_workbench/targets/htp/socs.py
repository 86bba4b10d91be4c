"""The chips whose HTP the compiler is asked about."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HtpSoc:
    name: str
    soc_model: int
    """Qualcomm's number. Given a name that it does not know, the library picks another chip."""
    architecture: str


SOCS = (
    HtpSoc("SM8550", 43, "v73"),
    HtpSoc("SM8650", 57, "v75"),
    HtpSoc("SM8750", 69, "v79"),
    HtpSoc("SM8850", 87, "v81"),
)
