"""Turns facts into decisions. Reads no clock and does no I/O."""
