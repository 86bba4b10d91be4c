"""Rules: one small function per limit, which reports the value that it saw."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from npu_workbench.placement.verdicts import Placement, Reason, Source, Verdict, worst

Site = TypeVar("Site")
"""What a family's rules look at: a node or layer, with the device and the settings."""


@dataclass(frozen=True)
class Rule(Generic[Site]):
    id: str
    subjects: tuple[str, ...]
    """The operators, or kinds of layer, that the rule binds."""
    limit: str
    """What is accepted, as a sentence."""
    breach: Callable[[Site], str | None]
    """What was found instead, as a sentence; None if the limit holds."""
    source: Source
    remedy: str
    outcome: Placement | None
    """Where a node in breach goes. None only warns."""
    devices: frozenset[str] | None
    """None binds the whole family."""
    other_reading: str
    """What a more lenient source says. A breach is then marked uncertain."""

    def verdict(self, found: str) -> Verdict:
        message = " ".join(filter(None, (found, self.limit, self.other_reading)))
        reasons = (Reason(self.id, message, self.source, self.remedy),)
        if self.outcome is None:
            return Verdict(Placement.ACCELERATOR, warnings=reasons)
        return Verdict(self.outcome, reasons, uncertain=bool(self.other_reading))


class Rulebook(Generic[Site]):
    def __init__(self, family: str) -> None:
        self.family = family
        self.rules: list[Rule[Site]] = []
        self._by_subject: dict[str, list[Rule[Site]]] = defaultdict(list)

    def rule(
        self,
        *subjects: str,
        limit: str,
        source: Source,
        remedy: str,
        outcome: Placement | None = Placement.FALLBACK,
        devices: Iterable[str] | None = None,
        other_reading: str = "",
    ) -> Callable[[Callable[[Site], str | None]], Rule[Site]]:
        """Turn a function into a rule of this book, with the function's name as its id.

        A rule without subjects is listed in the book, but applied by the family's own code.
        """

        def enter(breach: Callable[[Site], str | None]) -> Rule[Site]:
            name = f"{self.family}.{breach.__name__.replace('_', '-')}"
            bound = None if devices is None else frozenset(devices)
            rule = Rule(
                name, subjects, limit, breach, source, remedy, outcome, bound, other_reading
            )
            self.rules.append(rule)
            for subject in subjects:
                self._by_subject[subject].append(rule)
            return rule

        return enter

    def about(self, subject: str) -> list[Rule[Site]]:
        return self._by_subject.get(subject, [])


def judge(site: Site, device: str, rules: Iterable[Rule[Site]]) -> Verdict:
    """Every broken rule is reported, not only the first."""
    binding = (rule for rule in rules if rule.devices is None or device in rule.devices)
    breaches = [rule.verdict(found) for rule in binding if (found := rule.breach(site))]
    return worst([Verdict(Placement.ACCELERATOR), *breaches])
