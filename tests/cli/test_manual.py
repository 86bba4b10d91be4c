from pathlib import Path

from click.testing import CliRunner

from npu_workbench.cli.manual import COMMAND, write_pages
from npu_workbench.targets.catalog import TARGETS

FOLDER = Path(__file__).parents[2] / "docs" / "reference"


def test_the_pages_are_current(tmp_path):
    CliRunner().invoke(write_pages, [str(tmp_path)], catch_exceptions=False)
    written = list(tmp_path.rglob("*.md"))
    assert len(written) > 2
    for page in written:
        kept = (FOLDER / page.relative_to(tmp_path)).read_text("utf-8")
        assert kept == page.read_text("utf-8"), f"{page.name} is stale. Run: {COMMAND}"


def test_every_rule_is_on_its_familys_page():
    for book in {target.placer.rules for target in TARGETS} - {None}:
        page = (FOLDER / "operators" / f"{book.family}.md").read_text("utf-8")
        for rule in book.rules:
            assert page.count(f"|`{rule.id}`|") == 1
            assert rule.source.url in page
