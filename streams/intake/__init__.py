"""Turns what producers send into facts."""
