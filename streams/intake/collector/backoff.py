"""How long to wait before trying again."""

import random

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 30.0


class Backoff:
    """Doubles with each failure. The waits are uneven, so that a fleet does not return to a server in step."""

    def __init__(self) -> None:
        self._seconds = FIRST_SECONDS

    def next_wait(self) -> float:
        wait = self._seconds * random.uniform(0.75, 1)
        self._seconds = min(self._seconds * 2, LONGEST_SECONDS)
        return wait

    def reset(self) -> None:
        self._seconds = FIRST_SECONDS
