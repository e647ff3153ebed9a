"""The kinds of decision, by name."""

from models.decisions.base import Kind

KINDS: dict[str, Kind] = {}
