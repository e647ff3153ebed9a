"""Listing dead letters, and sending them in again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streams.kafka.dead_letters import DeadLetter, read_dead_letter, resent_record
from streams.kafka.publishing import CLUSTER_HEADER, Publisher
from streams.kafka.reading import Reader
from streams.kafka.settings import KafkaSettings

_CONFIRM_EVERY = 1000
_MOST_COUNTED = 20_000


class Waiting(NamedTuple):
    letter: DeadLetter
    body: bytes | None


def _identity(letter: DeadLetter) -> tuple[str, int | None]:
    # The timestamp tells apart two records at one offset of a recreated topic.
    return letter.id, letter.source.timestamp


def _letters(reader: Reader) -> Iterator[Waiting]:
    for record in reader:
        if letter := read_dead_letter(record.headers):
            yield Waiting(letter, record.value)


def count_waiting(settings: KafkaSettings) -> int:
    """Past `_MOST_COUNTED` it is the topic's length, an upper bound: a flood must not slow `status` down."""
    with Reader(settings, [settings.names.dead_letters]) as reader:
        if (length := sum(span.end - span.start for span in reader.spans.values())) > _MOST_COUNTED:
            return length
        letters = [(_identity(letter), letter.resent) for letter, _ in _letters(reader)]
    return len({identity for identity, _ in letters} - {identity for identity, resent in letters if resent})


def waiting(settings: KafkaSettings) -> Iterator[Waiting]:
    """Those not yet sent in again, oldest first. Each comes once, though a worker that crashed may repeat one."""
    topic = settings.names.dead_letters
    with Reader(settings, [topic]) as reader:
        done = {_identity(letter) for letter, _ in _letters(reader) if letter.resent}
    with Reader(settings, [topic], ends=reader.positions) as reader:
        for each in _letters(reader):
            if _identity(each.letter) not in done:
                done.add(_identity(each.letter))
                yield each


def resend(settings: KafkaSettings, letters: Iterable[Waiting], cluster: str | None = None) -> tuple[int, int]:
    """How many went to <prefix>.events, and how many have no body to send. `cluster` is for those that name none."""
    sent = bodiless = 0
    unmarked: list[DeadLetter] = []
    with Publisher(settings) as publisher:
        for letter, body in letters:
            if body is None:
                bodiless += 1
                continue
            headers = [(name, value) for name, value in letter.headers if value is not None]
            if (name := letter.topic_cluster or cluster) and not dict(headers).get(CLUSTER_HEADER):
                headers = [*(each for each in headers if each[0] != CLUSTER_HEADER), (CLUSTER_HEADER, name.encode())]
            # Records without a key would scatter, and lose their order.
            key = letter.key or letter.source.name.encode()
            publisher.send(settings.names.events, body, key=key, headers=headers, timestamp_ms=letter.source.timestamp)
            sent += 1
            unmarked.append(letter)
            if len(unmarked) == _CONFIRM_EVERY:
                _mark(publisher, settings, unmarked)
        _mark(publisher, settings, unmarked)
    return sent, bodiless


def _mark(publisher: Publisher, settings: KafkaSettings, letters: list[DeadLetter]) -> None:
    # The events first: an interruption may then repeat one, but cannot lose it.
    publisher.flush()
    for record in map(resent_record, letters):
        publisher.send(settings.names.dead_letters, record.value, key=record.key, headers=record.headers)
    letters.clear()
