"""The `mgraph` command."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Imports make many objects that live on: looking for garbage among them is a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Libraries turn a KeyboardInterrupt into errors of their own, so the signal itself is remembered.
    interrupts: list[int] = []

    def interrupt(number: int, frame: object) -> NoReturn:
        interrupts.append(number)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        _run(arguments)
    except BaseException:
        if interrupts:
            sys.exit(INTERRUPTED)
        raise
    finally:
        signal.signal(signal.SIGINT, previous)


def _run(arguments: Sequence[str] | None) -> NoReturn:
    from typer.main import get_command

    from mgraph.cli.commands import app
    from mgraph.cli.output import complain
    from mgraph.errors import MGraphError

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            get_command(app).main(arguments, prog_name="mgraph")
    except MGraphError as error:
        complain(f"error: {error}")
    except MemoryError:
        complain("error: this needs more memory than is free.")
    sys.exit(BAD_INPUT)
