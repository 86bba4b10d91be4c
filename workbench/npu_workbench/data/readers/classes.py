"""The names of a model's classes, from the files that come with models."""

import ast
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

import yaml

from npu_workbench.base.disk import read_text
from npu_workbench.base.errors import InputError

LARGEST_LIST = 2**22
"""Bytes."""
_STRUCTURED = (".json", ".yaml", ".yml")
_SUFFIXES = (".txt", ".names", ".csv", *_STRUCTURED)
_NUMBERED = re.compile(r"(\d+)\s*[\s:,;]\s*(.+)")
_SYNSET = re.compile(r"(n\d{8}) .*")
"""ImageNet's folders go by these numbers."""
_COCO_NAMES = (
    "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, "
    "fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, "
    "elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis,"
    " snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, "
    "tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,"
    " orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, "
    "dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, "
    "toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, "
    "toothbrush"
)
_COCO_IDS = sorted({*range(1, 91)} - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
COCO_CLASSES = dict(zip(_COCO_IDS, _COCO_NAMES.split(", "), strict=True))
_USUAL_LISTS = ("classes.txt", "data.yaml", "dataset.yaml", "obj.names", "classes.names")


def names_a_file(text: str) -> bool:
    return PureWindowsPath(text).suffix.lower() in _SUFFIXES


def classes_in(name: str, folders: Iterable[Path]) -> list[str]:
    """From the first of the folders that has a file of that name."""
    places = (folder / PureWindowsPath(name).as_posix() for folder in folders)
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise InputError(f"classes is '{name}', and there is no such file.")
    text = read_text(path, LARGEST_LIST, "a list of classes")
    names = _structured(text, path) if path.suffix.lower() in _STRUCTURED else _lines(text)
    if not names:
        raise InputError(f"{path.name} names no classes.")
    return names


def classes_beside(labels: Path) -> Path | None:
    """A data set's list of classes, in or above the folder of its labels."""
    places = (folder / name for folder in (labels, *labels.parents[:2]) for name in _USUAL_LISTS)
    return next(filter(Path.is_file, places), None)


def classes_noted(metadata: Mapping[str, str]) -> tuple[str, ...]:
    """Ultralytics notes them as a Python literal."""
    try:
        names = ast.literal_eval(metadata.get("names", "()"))
        return tuple(str(names[number]) for number in range(len(names)))
    except (ValueError, SyntaxError, TypeError, KeyError, MemoryError, RecursionError):
        return ()


def _lines(text: str) -> list[str]:
    lines = list(filter(None, map(str.strip, text.splitlines())))
    if len(lines) == 1:
        return [name.strip() for name in re.split("[,;]", lines[0])]
    for body in (lines, lines[1:]):  # A numbered list may have a header.
        numbered = {int(found[1]): found[2] for found in map(_NUMBERED.fullmatch, body) if found}
        if len(numbered) == len(body) and sorted(numbered) in _countings(len(body)):
            return [numbered[number].strip('"') for number in sorted(numbered)]
    return [found[1] if (found := _SYNSET.fullmatch(line)) else line for line in lines]


def _countings(count: int) -> tuple[list[int], list[int]]:
    return list(range(count)), list(range(1, count + 1))


def _structured(text: str, path: Path) -> list[str]:
    """A list, or names by their numbers, alone or under the key of Ultralytics or Hugging Face."""
    try:
        found = yaml.load(text.expandtabs(), yaml.BaseLoader)  # A class may be called "no" or "on".
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path.name} is neither JSON nor YAML: {error}") from error
    if isinstance(found, dict):
        found = found.get("names") or found.get("id2label") or found
    if isinstance(found, dict):
        found = [found.get(str(number)) for number in range(len(found))]
    if not isinstance(found, list) or not all(isinstance(name, str) for name in found):
        raise InputError(
            f"{path.name} must list the classes' names, or give them by number from 0."
        )
    return found
