"""The report's pages as they will print, with the buttons that write them."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QRect, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea

from npu_workbench.api.reviews import find
from npu_workbench.base.errors import InputError
from npu_workbench.report.composer import compose
from npu_workbench.report.findings import Findings, have_same_findings
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.dialogs import ask_where, home_of, short_path
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.report.pages import usual_paper
from npu_workbench_ui.report.typesetter import Pages
from npu_workbench_ui.report.writer import write_report
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import Banner, ElidedLabel, Panel, Placeholder, button, column, row

_LARGEST_ZOOM = 1.1
_FORMATS = {"PDF": ".pdf", "HTML": ".html", "JSON": ".json"}


class PageView(QAbstractScrollArea):
    """One page under the other, as wide as there is room. Only those in sight are drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Pages of the report")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(2 * WIDE)
        self.pages: Pages | None = None
        self._drawn: dict[int, QPixmap] = {}

    def show_pages(self, pages: Pages | None) -> None:
        self.pages, self._drawn = pages, {}
        if pages:
            height, bar = self.viewport().height(), self.verticalScrollBar()
            bar.setPageStep(height)
            bar.setMaximum(max(len(pages) * self._pitch + MARGIN - height, 0))
            self.setAccessibleDescription(
                " ".join(f"{each.question} {each.headline}." for each in pages.report.answers)
            )
        self.viewport().update()

    @property
    def _page_size(self) -> QSize:
        page = self.pages.size if self.pages else QSizeF(1, 1)
        zoom = min(max(self.viewport().width() - 2 * WIDE, WIDE) / page.width(), _LARGEST_ZOOM)
        return (page * zoom).toSize()

    @property
    def _pitch(self) -> int:
        return self._page_size.height() + MARGIN

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.show_pages(self.pages)

    def paintEvent(self, _: QPaintEvent) -> None:
        theme, view, size = appearance().theme, self.viewport(), self._page_size
        top = self.verticalScrollBar().value()
        end = min((top + view.height()) // self._pitch + 1, len(self.pages or ()))
        self._drawn = {index: self._image(index) for index in range(top // self._pitch, end)}
        with QPainter(view) as painter:
            painter.fillRect(view.rect(), QColor(theme.window))
            for index, image in self._drawn.items():
                left, y = (view.width() - size.width()) // 2, MARGIN + index * self._pitch - top
                area = QRect(left, y, size.width(), size.height())
                painter.fillRect(area.adjusted(-1, -1, 1, 1), QColor(theme.line))
                painter.drawPixmap(area, image)

    def _image(self, index: int) -> QPixmap:
        if index in self._drawn:
            return self._drawn[index]
        assert self.pages
        image = QPixmap(self._page_size * self.devicePixelRatio())
        image.fill(QColor("white"))
        with QPainter(image) as painter:
            painter.scale(scale := image.width() / self.pages.size.width(), scale)
            self.pages.paint(painter, index)
        return image


class ReportPane(Panel):
    """It works only while it is in sight, and shows nothing that an edit has outdated."""

    saving = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.finding = Job[Findings](session.heavy, "report")
        self.view, self.status, self.complaint = PageView(), ElidedLabel("muted"), Banner("error")
        self.retry = button("Try again", self._find)
        self.placeholder = Placeholder(self.view, self.retry)
        self.savers = {
            name: button(
                f"Save {name}…", partial(self._ask_where, name), "primary" * (name == "PDF")
            )
            for name in _FORMATS
        }
        tools = row(self.status, *self.savers.values(), spacing=TIGHT)
        tools.setStretch(0, 1)
        tools.setContentsMargins(MARGIN, TIGHT, GAP, TIGHT)
        self.setLayout(column(Panel(tools, "strip"), self.complaint, self.placeholder, spacing=0))
        self._composed: object = None
        session.changed.connect(self._refresh)
        session.opened.connect(self._forget)
        session.reloaded.connect(self._forget)
        for slot in (self._forget, self._refresh):
            Comparer.of(session).file_changed.connect(slot)
        self.finding.changed.connect(self._draw)

    @property
    def findings(self) -> Findings | None:
        found, project = self.finding.result, self._session.project
        return found if found and project and found.answers(project) else None

    def save(self, path: Path) -> None:
        self.saving.emit()
        if (findings := self.findings) and (project := self._session.project):
            try:
                write_report(compose(findings, project), path)
            except InputError as error:
                self.complaint.say(error)
                return
            self.complaint.say("")
            self.status.setText(f"Wrote {short_path(path)}")

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _forget(self) -> None:
        self.complaint.say("")
        self.finding.settle(None, None)
        self.view.verticalScrollBar().setValue(0)

    def _find(self) -> None:
        if project := self._session.project:
            self.finding.start(project, partial(find, project))

    def _refresh(self) -> None:
        asked, project = self.finding.asked, self._session.project
        if project and not (asked and have_same_findings(asked, project)):
            if self.isVisible():
                self._find()
            elif asked:
                self.finding.settle(None, None)
        self._draw()

    def _draw(self) -> None:
        task, findings, project = self.finding, self.findings, self._session.project
        for saver in self.savers.values():
            saver.setEnabled(findings is not None)
        self.retry.setVisible(bool(task.error or task.was_stopped))
        if findings is None or project is None:
            self._composed = None
            self.view.show_pages(None)
            self.status.setText("")
            stopped = "The report was cancelled." if task.was_stopped else "Preparing the report…"
            self.placeholder.say(f"There is no report. {task.error}" if task.error else stopped)
        elif self.isVisible() and (wanted := (id(findings), project)) != self._composed:
            self._composed = wanted
            self.placeholder.say("")
            self.view.show_pages(pages := Pages(compose(findings, project), usual_paper()))
            self.status.setText(f"{len(pages)} pages of {pages.paper}")

    def _ask_where(self, name: str) -> None:
        project, suffix = self._session.project, _FORMATS[name]
        assert project
        offered = home_of(self._session.document) / f"{project.model.stem}-{project.target}{suffix}"
        kind = {suffix: name}
        if path := ask_where(
            self._session, self, "Save the report", offered, kind, also=_FORMATS.values()
        ):
            self.save(path)
