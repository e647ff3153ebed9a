"""Replay, explanation, export and reports."""
