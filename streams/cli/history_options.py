"""Options that the commands which read history share."""

import datetime

import click

from models.times import EARLIEST_MS, LATEST_MS

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

from_option = click.option(
    "--from",
    "from_file",
    metavar="FILE",
    help="Read the output of run, replay or tail (plain or gzip; - is stdin) instead of Kafka.",
)


class Time(click.ParamType):
    """Milliseconds since 1970. A time without a zone is UTC, as in the rows, wherever the command runs."""

    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            moment = datetime.datetime.fromisoformat(value.upper())
        except ValueError:
            self.fail(f"{value!r} is not a time; write it like 2026-01-31T12:00:00Z", param, ctx)
        ms = (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(milliseconds=1)
        return min(max(ms, EARLIEST_MS), LATEST_MS)
