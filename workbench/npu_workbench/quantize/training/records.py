"""What fine-tuning is asked for, and what it reports."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from msgspec import Meta, Struct, field

from npu_workbench.base.installation import how_to_install

MOST_EPOCHS = 10_000


def has_torch() -> bool:
    return find_spec("torch") is not None


def torch_advice() -> str:
    return f"Fine-tuning needs PyTorch. {how_to_install('train')}"


class TrainingSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    epochs: Annotated[int, Meta(ge=1, le=MOST_EPOCHS)] = 60
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.01
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    validation: Annotated[float, Meta(gt=0, le=0.5)] = 0.2
    """The share of the samples that is kept out of training, to choose the best epoch."""


class Epoch(Struct, frozen=True):
    number: int
    """Epoch 0 is Refine's result, before any training."""
    training_loss: float
    validation_loss: float
    score: float
    """On the validation samples."""


class History(Struct, frozen=True):
    settings: TrainingSettings = field(name="regimen")
    teacher: str
    """What was learnt from, as the end of the sentence "It learnt from"."""
    score_name: str
    score_unit: str
    training_samples: int
    validation_samples: int
    epochs: tuple[Epoch, ...] = ()

    @property
    def best(self) -> Epoch:
        return min(self.epochs, key=lambda epoch: epoch.validation_loss)

    @property
    def summary(self) -> str:
        best, first = self.best, self.epochs[0]
        kept = f"Epoch {best.number} of {self.epochs[-1].number} is the best"
        return (
            f"{kept if best.number else 'No epoch has beaten Refine'}. {self.score_name} on "
            f"{self.validation_samples:,} validation samples: {self.text(best.score)} "
            f"(Refine: {self.text(first.score)}). It learnt from {self.teacher}."
        )

    def text(self, score: float) -> str:
        return f"{score:.1f} {self.score_unit}" if self.score_unit else f"{score:.3g}"


class Tuning(Struct, frozen=True):
    """A project's fine-tuned weights."""

    history: History
    stale: str
    """Why they are not in use, or nothing if they are."""


@dataclass(frozen=True)
class MethodTable:
    """As text, with the float model in the first row."""

    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    basis: str
    gaps: tuple[str, ...]
    """Why a row has no figures."""
