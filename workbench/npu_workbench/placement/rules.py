"""Rules: one small function per limit, which reports the value that it saw."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from npu_workbench.placement.verdicts import Citation, Placement, Reason, Verdict, worst

Site = TypeVar("Site")
"""What a family's rules look at: a node or layer, with the device and the settings."""

ACCEPTED = Verdict(Placement.ACCELERATOR)


@dataclass(frozen=True)
class Rule(Generic[Site]):
    id: str
    subjects: tuple[str, ...]
    """The operators, or kinds of layer, that the rule binds."""
    limit: str
    """What is accepted, as a sentence."""
    breach: Callable[[Site], str | None]
    """What was found instead, as a sentence; None if the limit holds."""
    source: Citation
    remedy: str
    outcome: Placement | None
    """Where a node in breach goes. None only warns."""
    devices: frozenset[str] | None
    """None binds the whole family."""
    other_reading: str
    """What a more lenient source says. A breach is then marked uncertain."""
    tools: frozenset[str] | None = None
    """The lines of the vendor's tools that the rule binds; None binds them all."""
    has_long_limit: bool = False
    """The finding then names the part that decides, and the message does without the rest."""
    foretells_failure: bool = False
    """For a warning about what compiles, and is reported to fail on the board."""
    part: str = ""

    def binds(self, device: str, tools: str) -> bool:
        binds_device = self.devices is None or device in self.devices
        return binds_device and (self.tools is None or tools in self.tools)

    def verdict(self, found: str) -> Verdict:
        short, full = ("", self.limit) if self.has_long_limit else (self.limit, "")
        message = " ".join(filter(None, (found, short, self.other_reading)))
        about = self.source, self.remedy, full, self.foretells_failure, self.part
        reasons = (Reason(self.id, message, *about),)
        if self.outcome is None:
            return Verdict(Placement.ACCELERATOR, warnings=reasons)
        return Verdict(self.outcome, reasons, uncertain=bool(self.other_reading))


@dataclass(frozen=True)
class RuleTable:
    """Facts that a family's operator page shows ahead of its rules."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    introduction: str = ""


class Rulebook(Generic[Site]):
    def __init__(self, family: str) -> None:
        self.family = family
        self.tables: list[RuleTable] = []
        self.rules: list[Rule[Site]] = []
        self._by_subject: dict[str, list[Rule[Site]]] = defaultdict(list)

    def rule(
        self,
        *subjects: str,
        limit: str,
        source: Citation,
        remedy: str,
        outcome: Placement | None = Placement.FALLBACK,
        devices: Iterable[str] | None = None,
        other_reading: str = "",
        tools: Iterable[str] | None = None,
        has_long_limit: bool = False,
        foretells_failure: bool = False,
        part: str = "",
    ) -> Callable[[Callable[[Site], str | None]], Rule[Site]]:
        """Turn a function into a rule of this book, with the function's name as its id.

        A rule without subjects is listed in the book, but applied by the family's own code.
        """

        def enter(breach: Callable[[Site], str | None]) -> Rule[Site]:
            name = f"{self.family}.{breach.__name__.replace('_', '-')}"
            bound = None if devices is None else frozenset(devices)
            lines = None if tools is None else frozenset(tools)
            rule = Rule(
                name,
                subjects,
                limit,
                breach,
                source,
                remedy,
                outcome,
                bound,
                other_reading,
                lines,
                has_long_limit,
                foretells_failure,
                part,
            )
            self._add(rule)
            return rule

        return enter

    def include(self, *chapters: "Rulebook[Site]") -> None:
        """Take over the rules and tables of a family that is written in several modules."""
        for chapter in chapters:
            self.tables += chapter.tables
            for rule in chapter.rules:
                self._add(rule)

    def about(self, subject: str) -> list[Rule[Site]]:
        return self._by_subject.get(subject, [])

    def _add(self, rule: Rule[Site]) -> None:
        self.rules.append(rule)
        for subject in rule.subjects:
            self._by_subject[subject].append(rule)


def judge(site: Site, device: str, rules: Iterable[Rule[Site]], tools: str = "") -> Verdict:
    """Every broken rule is reported, not only the first."""
    binding = (rule for rule in rules if rule.binds(device, tools))
    breaches = [rule.verdict(found) for rule in binding if (found := rule.breach(site))]
    return worst([ACCEPTED, *breaches]) if breaches else ACCEPTED
