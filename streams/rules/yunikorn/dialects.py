"""Where YuniKorn 1.9 differs from the classic rules (the shim of August 2023)."""

import dataclasses
from typing import Literal, NamedTuple

from models.policy import YunikornDialect

PREFIX = "yunikorn.apache.org/"
SCHEDULER_NAME = "yunikorn"


class Key(NamedTuple):
    place: Literal["label", "annotation"]
    name: str

    def __str__(self) -> str:
        return f"{self.place} {self.name}"


def _label(name: str) -> Key:
    return Key("label", name)


def _annotation(name: str) -> Key:
    return Key("annotation", name)


@dataclasses.dataclass(frozen=True)
class Dialect:
    name: YunikornDialect
    # In each list, the first key that is set wins.
    application_keys: tuple[Key, ...]
    queue_keys: tuple[Key, ...]
    placeholder_keys: tuple[Key, ...]
    ignore_keys: tuple[Key, ...]
    default_queue: str | None
    generates_ids: bool = False
    deprecates_user_label: bool = False
    waits_for_gates: bool = False
    # Sidecars, pod-level requests and in-place resizes count, and so do a BestEffort pod's devices.
    modern_requests: bool = False
    checks_spread_constraints: bool = False
    reads_max_applications: bool = False
    reads_binary_data: bool = False

    @property
    def pod_keys(self) -> frozenset[Key]:
        return frozenset(self.application_keys + self.queue_keys + self.placeholder_keys + self.ignore_keys)


CLASSIC = Dialect(
    name="classic",
    application_keys=(_annotation(PREFIX + "app-id"), _label("applicationId"), _label("spark-app-selector")),
    queue_keys=(_label("queue"), _annotation(PREFIX + "queue")),
    placeholder_keys=(_annotation(PREFIX + "placeholder"), _label("placeholder")),
    ignore_keys=(_annotation(PREFIX + "ignore-application"),),
    default_queue="root.sandbox",
)

V1_9 = Dialect(
    name="1.9",
    application_keys=(_label(PREFIX + "app-id"), *CLASSIC.application_keys),
    queue_keys=(_label(PREFIX + "queue"), *reversed(CLASSIC.queue_keys)),
    placeholder_keys=(_annotation(f"internal.{PREFIX}placeholder"), *CLASSIC.placeholder_keys),
    ignore_keys=(),
    default_queue=None,
    generates_ids=True,
    deprecates_user_label=True,
    waits_for_gates=True,
    modern_requests=True,
    checks_spread_constraints=True,
    reads_max_applications=True,
    reads_binary_data=True,
)

DIALECTS = {dialect.name: dialect for dialect in (CLASSIC, V1_9)}


def only_read_by(dialect: Dialect) -> str:
    """The warning for a key that the policy's dialect ignores and this one reads."""
    return f"read_by_yunikorn_{dialect.name}"
