"""The one kind of error that users are meant to read."""

import errno
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

_FULL = "Free some space there, or choose a place on another disk."
_FORBIDDEN = "Change its permissions, or choose another place."
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: "Choose a place that takes larger files.",
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
    errno.EROFS: "Choose a place on another disk.",
}


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names it and says why."""


class TargetUnavailable(InputError):
    """A target needs software that this computer lacks. Any other target still works."""


class Question(InputError):
    """A guess could change the result, so the user is asked. The message lists the answers."""

    def __init__(self, text: str, answers: Mapping[str, Mapping[str, str]]) -> None:
        """Each answer has a title, and the settings that give it."""
        super().__init__(text, answers)
        self.text, self.answers = text, answers

    def __str__(self) -> str:
        width = max(map(len, self.answers))
        lines = (
            " ".join([f"  {title:<{width}} ", *map(_as_flag, settings.items())])
            for title, settings in self.answers.items()
        )
        return "\n".join([self.text, *lines])


def _as_flag(setting: tuple[str, str]) -> str:
    word = "=".join(setting)
    # Double quotes suit the shells of Windows too, but let any shell expand what they hold.
    if re.fullmatch(r"[\w=,./ +-]*", word):
        return f'--set "{word}"' if " " in word else f"--set {word}"
    return f"--set {shlex.quote(word)}"


class UnknownName(InputError):
    name: str


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    known = list(known)
    nearest = [each for each in known if each.casefold() == name.casefold()]
    nearest = nearest or get_close_matches(name, known, n=1, cutoff=0)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    error = UnknownName(f"There is no {kind} '{name}'.{hint}")
    error.name = name
    return error


@contextmanager
def file_access(verb: str, path: Path) -> Iterator[None]:
    """Reword the operating system's refusals for the user."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            # Reading one may never end, and writing would replace it.
            raise InputError(f"Cannot {verb} {path}: it is a device or a pipe, not a file.")
        yield
    except OSError as error:
        raise _with_remedy(f"Cannot {verb} {path}", error) from error


def system_refusal(error: OSError) -> InputError:
    """For what no `file_access` was around, which is mostly temporary files and the output."""
    if error.filename is not None:
        return _with_remedy(f"Cannot use {error.filename}", error)
    if _REMEDIES.get(error.errno) is _FULL:
        return _with_remedy("Cannot write the output, or a temporary file (see TMPDIR)", error)
    return _with_remedy("The system refused", error)


def _with_remedy(failure: str, error: OSError) -> InputError:
    remedy = _REMEDIES.get(error.errno, "")
    return InputError(f"{failure}: {error.strerror or error}. {remedy}".strip())


def check_format(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has no format number, so NPU Workbench did not write it.")
    if found > newest:
        raise InputError(
            f"{path} has format {found}, and this release reads up to format {newest}. "
            "Upgrade NPU Workbench to open it."
        )
