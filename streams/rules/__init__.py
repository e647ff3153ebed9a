"""The upstream rules, as pure functions."""
