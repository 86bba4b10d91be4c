"""Files that ship with the program."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
EXAMPLES = FOLDER / "examples"
LOGO = FOLDER / "icons" / "workbench.svg"
