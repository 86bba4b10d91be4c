"""Whether the vendor's tools go with the board's SDK, and with the model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from npu_workbench.base.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.settings.options import Option
from npu_workbench.targets.vendor.toolchain import Finding, Standing, Toolchain, ToolchainReview
from npu_workbench_ui.options import OptionForm
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import Panel, Part, ScrollingPanel, button, column, label, while_shown

_ROLES = {
    Standing.VALIDATED: "success",
    Standing.PATCH_NEEDED: "notice",
    Standing.NOT_VALIDATED: "error",
}
_MARKS = {True: "✓ ", False: "✗ ", None: ""}


class ToolchainPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._shown: tuple[Toolchain, ToolchainReview] | None = None
        self.findings = ScrollingPanel()
        choices = column(OptionForm(session, _version_options))
        choices.setContentsMargins(MARGIN, MARGIN, MARGIN, 0)
        super().__init__(column(choices, self.findings, spacing=0))
        refresh = while_shown(self, self._refresh)
        session.changed.connect(refresh)
        session.inspection.changed.connect(refresh)

    def _refresh(self) -> None:
        project, task = self._session.project, self._session.inspection
        if project is None or (toolchain := project.chip.vendor.toolchain) is None:
            return
        facts = task.result.facts if task.result and task.answers(project) else None
        try:
            review = toolchain.review(project.settings, facts)
        except InputError as error:
            self._shown = None
            self.findings.fill(label(str(error), wrap=True))
            return
        if self._shown != (toolchain, review):
            self._shown = toolchain, review
            self.findings.fill(*self._describe(toolchain, review))

    def _describe(self, toolchain: Toolchain, review: ToolchainReview) -> Iterator[Part]:
        pairing = review.pairing
        verdict = column(
            label(pairing.standing.capitalize(), "strong"),
            label(pairing.explanation, wrap=True),
            margin=GAP,
            spacing=TIGHT,
        )
        if better := pairing.better_tools:
            use = partial(self._session.change_settings, {toolchain.tools.key: better})
            verdict.addWidget(button(f"Use {better}", use))
        yield Panel(verdict, _ROLES[pairing.standing])
        yield from _section("This model", review.model_checks)
        yield from _section("Runtime versions", review.runtimes)
        yield from _section("Loading the artifacts", review.loaders)
        for note in (*review.notes, f"Documented in {review.source.title}."):
            yield label(note, "muted", wrap=True)


def _section(title: str, findings: Sequence[Finding]) -> Iterator[Part]:
    if findings:
        lines = (label(f"{_MARKS[f.passes]}{f.subject}: {f.text}", wrap=True) for f in findings)
        yield column(label(title, "strong"), *lines, spacing=TIGHT)


def _version_options(project: Project) -> list[Option[Any]]:
    toolchain = project.chip.vendor.toolchain
    return [toolchain.tools, toolchain.sdk] if toolchain else []
