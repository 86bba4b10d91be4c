"""The manual against itself and against the product."""

import re
from pathlib import Path

import pytest

from npu_workbench.cli.main import workbench
from npu_workbench.targets.catalog import TARGETS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def links_in(page):
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in links_in(page):
        assert file.exists()
        assert not anchor or anchor in anchors_in(file), f"{file.name}#{anchor}"


def test_every_page_is_listed_in_the_readme():
    listed = {file for file, _ in links_in(PAGES[0])}
    assert [
        page for page in PAGES[1:] if page not in listed and "operators" not in page.parts
    ] == []


def test_every_target_is_listed():
    targets = text_of(ROOT / "docs" / "reference" / "targets.md")
    assert [each.name for each in TARGETS if f"`{each.name}`" not in targets] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_are_shown_with_options_that_they_have(page):
    joined = text_of(page).replace("\\\n", "")
    for name, rest in re.findall(r"^ *npu-workbench ([a-z-]+) (.*)", joined, flags=re.MULTILINE):
        known = {flag for each in workbench.commands[name].params for flag in each.opts}
        assert set(re.findall(r"(?<!\S)--?[a-z][a-z-]*", rest)) <= known | {"--help"}
