"""Comparing published rows with those of `run`. It shares no code with the worker, and trusts only the rows."""

import collections
import dataclasses
import hashlib

import orjson


@dataclasses.dataclass
class Verdict:
    expected: int = 0
    lost: int = 0
    duplicated: int = 0
    out_of_order: int = 0
    # Published, and not among the rows of `run`. An altered row is one of these and one lost.
    unexpected: int = 0

    @property
    def clean(self):
        return self.expected > 0 and not (self.lost or self.duplicated or self.out_of_order or self.unexpected)

    def __str__(self):
        return (
            f"{self.expected:,} rows expected: {self.lost:,} lost, {self.duplicated:,} duplicated, "
            f"{self.out_of_order:,} out of order, {self.unexpected:,} unexpected"
        )


def _identify(line):
    row = orjson.loads(line)
    del row["cause_source"]
    return (row["kind"], row["subject"]), hashlib.sha256(orjson.dumps(row, option=orjson.OPT_SORT_KEYS)).digest()


def compare(expected_lines, published_lines):
    """Each is JSON rows, in the order in which they were written."""
    places = {digest: place for place, (_, digest) in enumerate(map(_identify, expected_lines))}
    verdict = Verdict(expected=len(places))
    seen, latest = set(), collections.defaultdict(int)
    for subject, digest in map(_identify, published_lines):
        if digest in seen:
            verdict.duplicated += 1
        elif digest not in places:
            verdict.unexpected += 1
        elif places[digest] < latest[subject]:
            verdict.out_of_order += 1
        else:
            latest[subject] = places[digest]
        seen.add(digest)
    verdict.lost = len(places.keys() - seen)
    return verdict
