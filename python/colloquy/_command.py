"""Finds and calls the `colloquy` command, which comes in the same wheel."""

import functools
import importlib.metadata
import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any

File = str | os.PathLike[str]
Json = dict[str, Any]
Settings = Mapping[str, object]


class Error(Exception):
    """A model, a log or an option cannot be used."""


@functools.cache
def program() -> str:
    files = importlib.metadata.files("colloquy") or []
    return str(next(file for file in files if file.name in ("colloquy", "colloquy.exe")).locate())


def command(name: str, *files: File, settings: Settings | None = None, **options: object) -> list[str]:
    """An option that is `None` or false is left out, and one that is a list is repeated."""
    flags = [f"--set={key}={json.dumps(value, ensure_ascii=False)}" for key, value in (settings or {}).items()]
    for key, given in options.items():
        flag = "--" + key.replace("_", "-")
        values = given if isinstance(given, list) else [given]
        flags += [flag if own is True else f"{flag}={own}" for own in values if own is not None and own is not False]
    return [program(), name, *flags, "--", *(os.fspath(file) for file in files)]


def objects_from(arguments: list[str], given: str = "") -> tuple[list[Json], str]:
    """The JSON that it prints, and its diagnostics."""
    done = subprocess.run(arguments, input=given, capture_output=True, encoding="utf-8", check=False)
    objects = [json.loads(line) for line in done.stdout.split("\n") if line]
    if not objects or not {"results", "events"} & objects[-1].keys():
        raise Error(done.stderr.strip())
    return objects, done.stderr
