"""The garbage collector's settings for a process that holds an engine."""

import gc


def collect_rarely() -> None:
    """The tables hold no cycles, and each full collection would walk all of them."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)
