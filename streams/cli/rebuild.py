"""`kubeverdict rebuild`."""

import asyncio

import click

from streams.cli.options import kafka_options
from streams.worker.rebuild import rebuild as rebuild_partitions
from streams.worker.settings import TransactionSettings


@click.command()
@kafka_options(TransactionSettings)
def rebuild(settings: TransactionSettings) -> None:
    """Make lost changelogs again from the journal.

    Stop all workers first. It decides the journal in silence as far as rows are published, so no row is published
    twice, and it is safe to interrupt or repeat.
    """

    async def report() -> None:
        async for state in rebuild_partitions(settings):
            entries = sum(state.engine.table_sizes().values())
            click.echo(
                f"partition {state.partition}: {entries:,} table entries from {state.position:,} journal records"
            )

    asyncio.run(report())
    click.echo("The changelogs are whole. Start the workers.")
