"""Connections, topics, and reading and writing outside the worker."""
