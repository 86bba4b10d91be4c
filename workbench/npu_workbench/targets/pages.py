"""The manual's operator pages, from the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from npu_workbench.placement.rules import Rule, Rulebook, RuleTable
from npu_workbench.placement.verdicts import Citation
from npu_workbench.targets.catalog import TARGETS
from npu_workbench.targets.target import Target

_MOST_SUBJECTS_IN_A_TITLE = 8
_RULE_HEADER = ("Rule", "Limit", "Otherwise", "Remedy", "Source")
_ESCAPES = str.maketrans({character: f"\\{character}" for character in "|*<"})


def pages() -> dict[str, str]:
    """The Markdown of each family's page, by file name."""
    families: dict[Rulebook[Any], list[Target]] = defaultdict(list)
    for target in TARGETS:
        if target.placer.rules is not None:
            families[target.placer.rules].append(target)
    return {
        f"{book.family}.md": "\n\n".join(_blocks(book, targets)) + "\n"
        for book, targets in families.items()
    }


def _blocks(book: Rulebook[Any], targets: Sequence[Target]) -> Iterator[str]:
    names = ", ".join(f"`{target.name}`" for target in targets)
    yield f"# Operators and limits: {targets[0].family}"
    yield (
        f"These rules predict placement on {names}. Every broken rule is reported. Where no source "
        "settles a limit for the chosen tools, the stricter reading stands and the node is marked "
        "uncertain."
    )
    sources = list(dict.fromkeys(rule.source for rule in book.rules))
    for table in (*book.tables, *_rule_tables(book.rules, sources)):
        yield f"## {table.title}"
        if table.introduction:
            yield table.introduction
        yield markdown_table(table.header, table.rows)
    if fixes := targets[0].placer.fixes:
        yield "## Fixes"
        rows = ((f"`{fix.name}`", fix.title + " (inexact)" * (not fix.is_exact)) for fix in fixes)
        yield markdown_table(("Rewrite", "What it does"), rows)
    yield "## Sources"
    yield "\n".join(f"{n}. [{each.title}]({each.url})" for n, each in enumerate(sources, 1))


def _rule_tables(rules: Iterable[Rule[Any]], sources: Sequence[Citation]) -> Iterator[RuleTable]:
    """One table for each set of subjects, after the rules that have none."""
    groups: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for rule in rules:
        source = sources.index(rule.source) + 1
        row = (f"`{rule.id}`", _limit(rule), _outcome(rule), rule.remedy, f"[{source}](#sources)")
        groups[tuple(sorted(rule.subjects))].append(row)
    for subjects, rows in sorted(groups.items()):
        listed = ", ".join(subjects)
        if len(subjects) > _MOST_SUBJECTS_IN_A_TITLE:
            title = f"{subjects[0]} and {len(subjects) - 1} others"
            yield RuleTable(title, _RULE_HEADER, tuple(rows), f"For {listed}.")
        else:
            yield RuleTable(listed or "General rules", _RULE_HEADER, tuple(rows))


def _limit(rule: Rule[Any]) -> str:
    scope = [*sorted(rule.devices or ()), *(f"tools {line}" for line in sorted(rule.tools or ()))]
    only = f"Only for {', '.join(scope)}:" if scope else ""
    return " ".join(filter(None, (only, rule.limit, rule.other_reading)))


def _outcome(rule: Rule[Any]) -> str:
    if rule.outcome is None:
        return "warning"
    return f"{rule.outcome}, uncertain" if rule.other_reading else rule.outcome


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    cells = (header, ["---"] * len(header), *rows)
    return "\n".join(f"|{'|'.join(cell.translate(_ESCAPES) for cell in row)}|" for row in cells)
