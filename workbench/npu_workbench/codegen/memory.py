"""The memory that generated C takes. These records go to the window as they are."""

from msgspec import Struct


class Size(Struct, frozen=True):
    bytes: int
    words: int
    """Where `char` has 16 bits, as on the C28x. An 8-bit value then takes a whole word."""


class ArenaBlock(Struct, frozen=True):
    """A part of the arena. Its offset and size count cells: bytes, or words on the C28x."""

    tensor: str
    """The tensor of the user's model. Empty for a kernel's scratch space."""
    offset: int
    size: int
    first: int
    last: int
    """The steps that first and last use it, as indices of MemoryPlan.steps."""


class PlannedStep(Struct, frozen=True):
    """Reshapes and transposes need no step, and an op whose input must be reordered has two."""

    function: str
    op: int
    """Its index in the program."""
    origins: tuple[int, ...]


class MemoryPlan(Struct, frozen=True):
    arena: Size
    constants: Size
    """Weights and other tables. Code and the self-test's vectors are not counted."""
    preprocessing: Size
    """RAM beside the arena, for the spectrum of one frame."""
    steps: tuple[PlannedStep, ...]
    blocks: tuple[ArenaBlock, ...]
