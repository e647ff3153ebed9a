"""The minimal job on Faust as its manual shows it: an agent, a table and a topic. At least once.

Arguments: broker, name (the topics are NAME.events and NAME.rows), state directory.
"""

import sys

import faust

broker, name, directory = sys.argv[1:]

app = faust.App(
    name,
    broker=f"kafka://{broker}",
    store="memory://",
    datadir=directory,
    topic_partitions=1,
    # The one change from the defaults, and in its favour: without it each row is a request of its own.
    producer_linger=0.02,
    web_enabled=False,
    web_bind="127.0.0.1",
)
events = app.topic(f"{name}.events", key_type=str)
rows = app.topic(f"{name}.rows", key_type=str)
table = app.Table("objects", partitions=1)


@app.agent(events)
async def decide(stream):
    async for key, event in stream.items():
        item = event["object"]
        fields = None
        if event["type"] != "DELETED":
            fields = [
                item["metadata"].get("annotations", {}).get("katalyst.kubewharf.io/qos_level"),
                item.get("spec", {}).get("nodeName"),
                item.get("status", {}).get("phase"),
            ]
        if fields == table.get(key):
            continue
        if fields is None:
            del table[key]
        else:
            table[key] = fields
        await rows.send(key=key, value={"object": key, "fields": fields})


faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()
