"""Lists of layers as text, in the forms that vendors' scripts and configuration files have."""

import json
import re
from collections.abc import Mapping, Sequence

from npu_workbench.base.errors import unknown_name
from npu_workbench.settings.options import LayerNames

_QUOTES = "'\""
_MARKS = _QUOTES + "[]()"
_VALUE = r"""(?:\[.*?\]|\(.*?\)|"[^"]*"|'[^']*'|.*?(?=\S*{keys}|\Z))"""


def lists_as_text(lists: Mapping[str, Sequence[str]]) -> str:
    """Entries for the vendor's dictionary of options."""
    return "".join(
        f'"{key}": {json.dumps(", ".join(names), ensure_ascii=False)},\n'
        for key, names in lists.items()
    )


def lists_in_text(
    text: str, field: LayerNames, options: Sequence[LayerNames], layers: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """Bare names belong to `field`; names after a key, to that key's list.

    `layers` gives a layer's own name for each of the names that it answers to.
    """
    by_ending = {option.key.rpartition(":")[2]: option.key for option in options}
    keys = f"(?:{'|'.join(map(re.escape, by_ending))})"
    entry = rf"""({keys})["'\]]*\s*[:=]\s*({_VALUE.format(keys=keys)})"""
    keyed = {by_ending[key]: value for key, value in re.findall(entry, text, re.DOTALL)}
    return {key: _layers_in(value, layers) for key, value in (keyed or {field.key: text}).items()}


def _layers_in(text: str, layers: Mapping[str, str]) -> tuple[str, ...]:
    """A name may itself hold spaces or brackets, so the longest reading that is known stands."""
    found = []
    for item in text.split(","):
        readings = (item.strip(), item.strip().strip(_QUOTES), item.strip().strip(_MARKS))
        whole = [name for name in readings if name in layers][:1]
        for word in whole or (piece.strip(_MARKS) for piece in item.split()):
            if word in layers:
                found.append(layers[word])
            elif word not in ("", "-"):  # A dash begins an item in YAML.
                raise unknown_name("layer", word, layers)
    return tuple(dict.fromkeys(found))
