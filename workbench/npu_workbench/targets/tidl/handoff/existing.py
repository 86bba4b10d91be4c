"""The compile options in a configuration that a user has for TI's tools already.

That is a config.yaml, a param.yaml, JSON, or a Python script, which is parsed and never run.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import some_of
from npu_workbench.settings.options import NameList, Option
from npu_workbench.targets.tidl.option_kinds import Prototxt
from npu_workbench.targets.tidl.placement_options import NO_OPTIMIZER
from npu_workbench.targets.vendor.readback import read_log
from npu_workbench.targets.vendor.toolchain import ImportedSettings

LARGEST_CONFIGURATION = 2**20
"""Characters."""
_GROUPS = ("advanced_options", "object_detection", "deny_list", "allow_list")
_OF_THE_SCRIPTS = ("tidl_tools_path", "artifacts_folder")
_OPTIMIZER_LEVEL = "onnxruntime:graph_optimization_level"


def read_configuration(
    options: Mapping[str, Option[Any]], path: Path, model: Path
) -> ImportedSettings:
    text = read_log(path)
    if len(text) > LARGEST_CONFIGURATION:
        raise InputError(f"{path.name} is over 1 MiB, which is the limit for a configuration.")
    try:
        found = _in_script(text, options) if path.suffix == ".py" else _in_yaml(text, model)
    except (SyntaxError, ValueError, yaml.YAMLError, RecursionError, InputError) as error:
        raise InputError(f"Cannot import {path.name}: {' '.join(str(error).split())}") from error
    if (level := found.pop(_OPTIMIZER_LEVEL, None)) is not None:
        found[NO_OPTIMIZER.key] = level in (0, "ORT_DISABLE_ALL")
    given = {key: value for key, value in found.items() if value not in (None, "")}
    settings = {key: _adapted(options[key], v, path) for key, v in given.items() if key in options}
    if not settings:
        raise InputError(f"{path.name} holds none of TIDL's compile options.")
    skipped = (key for key in given if key not in options and key not in _OF_THE_SCRIPTS)
    return ImportedSettings(settings, tuple(skipped))


def _adapted(option: Option[Any], value: object, path: Path) -> object:
    if isinstance(option, Prototxt):
        return str(path.parent / str(value))
    if isinstance(option, NameList) and not isinstance(value, list | tuple):
        return re.split(r"[,\s]+", str(value))
    return [str(each) for each in value] if isinstance(value, list | tuple) else value


def _in_yaml(text: str, model: Path) -> dict[str, object]:
    config = _mapping(yaml.safe_load(text.expandtabs(2)))
    if "session" in config:
        return dict(_flat(_mapping(config["session"]).get("runtime_options")))
    if config.keys().isdisjoint({"compile_options", "models"}):
        return dict(_flat(config.get("runtime_options", config)))
    entry = _entry_for(model, _mapping(config.get("models")))
    own = {
        **dict(_flat(config.get("compile_options"))),
        **dict(_flat(entry.get("compile_options"))),
    }
    return own | {NO_OPTIMIZER.key: entry.get(NO_OPTIMIZER.key)}


def _entry_for(model: Path, models: Mapping[str, Any]) -> Mapping[str, Any]:
    entries = {name: _mapping(entry) for name, entry in models.items()}
    named = [
        entry
        for name, entry in entries.items()
        if model.stem == name or model.name == re.split(r"[/\\]", str(entry.get("path")))[-1]
    ]
    if len(fitting := named or list(entries.values())) > 1:
        raise InputError(
            f"it has the models {some_of(entries)}, and {'several are' if named else 'none is'} "
            f"{model.name}. Import a copy with only the one that you mean."
        )
    return fitting[0] if fitting else {}


def _mapping(value: object) -> Mapping[str, Any]:
    return {str(key): each for key, each in value.items()} if isinstance(value, dict) else {}


def _flat(options: object) -> Iterator[tuple[str, object]]:
    """Some of TI's tools nest what others join with a colon."""
    for key, value in _mapping(options).items():
        if key in _GROUPS and isinstance(value, dict):
            yield from ((f"{key}:{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _in_script(text: str, options: Mapping[str, Option[Any]]) -> dict[str, object]:
    tree = ast.parse(text)
    variables = {
        target.id: statement.value
        for statement in tree.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    values = defaultdict(list)
    for name, node in _entries(tree):
        if name not in options and name.partition(":")[0] not in _GROUPS:
            continue
        with suppress(ValueError, TypeError):
            plain = variables.get(node.id, node) if isinstance(node, ast.Name) else node
            for key, value in _flat({name: ast.literal_eval(plain)}):
                values[key].append(value)
            continue
        raise InputError(f"{name} is computed in line {node.lineno}. Write its value there.")
    if mixed := [key for key, each in values.items() if any(one != each[0] for one in each)]:
        raise InputError(f"it gives {some_of(mixed)} several values. Import a copy with one each.")
    return {key: each[0] for key, each in values.items()}


def _entries(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Of dictionaries, whether written whole, made by a call, or filled key by key."""
    for node in ast.walk(tree):
        match node:
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                yield from ((str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant))
            case ast.keyword(arg=str(name), value=value):
                yield name, value
            case ast.Assign([ast.Subscript(slice=ast.Constant(str(name)))], value):
                yield name, value
