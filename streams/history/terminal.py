"""Showing cluster users' text to an auditor: whatever it holds, it stays text."""

import json
import sys
from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

LONGEST_VALUE = 160
_WIDTH_IN_A_PIPE = 120


def printable(text: str) -> str:
    """Escapes, line breaks and direction marks are spelled out, so they cannot redraw or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def styled(text: object, style: str = "") -> Text:
    """Rich reads no markup or emoji code in a Text."""
    return Text(printable(str(text)), style)


def shown(value: object) -> str:
    """A column's value, cut to a length that reads well. The JSON outputs have it whole."""
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…"


def change(column: str, old: object, new: object) -> Text:
    return Text.assemble(styled(column, "cyan"), " ", styled(shown(old)), " → ", styled(shown(new), "bold"))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def console() -> Console:
    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)


def print_json(document: Mapping[str, object], indent: int | None = None) -> None:
    # ASCII only: some terminals obey the C1 controls, which JSON would let through.
    print(json.dumps(document, indent=indent).replace("\x7f", "\\u007f"))


def warn(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)
