"""Counts, lists and figures as text, with their units."""

from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def abridged(items: Iterable[str], most: int) -> str:
    items = list(items)
    shown, rest = ", ".join(items[:most]), len(items) - most
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def some_of(names: Iterable[str], most: int = 3) -> str:
    return abridged((f"'{name}'" for name in names), most)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def byte_text(size: float) -> str:
    return f"{size:.0f} B" if size < 1000 else f"{_scaled(size)}B"


def count_text(count: float) -> str:
    return f"{count:.0f}" if count < 1000 else _scaled(count)


def time_text(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def percent_text(share: float | None) -> str:
    """Only the whole is 100 %."""
    if share is None:
        return "–"
    return "100 %" if share == 1 else f"{min(100 * share, 99.9):.1f} %"


def _scaled(value: float) -> str:
    for prefix in "kMGT":
        value /= 1000
        if value < 999.5 or prefix == "T":
            break
    return f"{value:.3g} {prefix}"
