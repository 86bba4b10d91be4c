"""Counts and lists inside a sentence."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def abridged(items: Iterable[str], most: int) -> str:
    items = list(items)
    shown, rest = ", ".join(items[:most]), len(items) - most
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def some_of(names: Iterable[str], most: int = 3) -> str:
    return abridged((f"'{name}'" for name in names), most)
