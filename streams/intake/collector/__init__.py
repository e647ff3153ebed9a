"""Watches a live cluster and hands its events, stripped and in order, to a sink."""
