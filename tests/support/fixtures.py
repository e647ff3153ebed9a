"""Fixtures that tests of every package share."""
