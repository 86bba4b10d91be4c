from pathlib import Path

from click.testing import CliRunner

from npu_workbench.targets.catalog import TARGETS
from npu_workbench.targets.pages import COMMAND, write_pages

FOLDER = Path(__file__).parents[2] / "docs" / "operators"


def read_pages(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def test_the_pages_are_current(tmp_path):
    CliRunner().invoke(write_pages, [str(tmp_path)], catch_exceptions=False)
    assert read_pages(FOLDER) == read_pages(tmp_path), f"The pages are stale. Run: {COMMAND}"


def test_every_rule_is_on_its_familys_page():
    pages = read_pages(FOLDER)
    for book in {target.placer.rules for target in TARGETS} - {None}:
        for rule in book.rules:
            assert pages[f"{book.family}.md"].count(f"| `{rule.id}` |") == 1
            assert rule.source.url in pages[f"{book.family}.md"]
