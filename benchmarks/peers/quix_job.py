"""The minimal job on Quix Streams, exactly once.

Arguments: broker, name (the topics are NAME.events and NAME.rows), state directory.
"""

import sys

from quixstreams import Application

broker, name, directory = sys.argv[1:]


def decide(event, key, timestamp, headers, state):
    item = event["object"]
    fields = None
    if event["type"] != "DELETED":
        fields = [
            item["metadata"].get("annotations", {}).get("katalyst.kubewharf.io/qos_level"),
            item.get("spec", {}).get("nodeName"),
            item.get("status", {}).get("phase"),
        ]
    if fields == state.get("fields"):
        return None
    if fields is None:
        state.delete("fields")
    else:
        state.set("fields", fields)
    return {"object": key, "fields": fields}


app = Application(
    broker_address=broker,
    consumer_group=name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    # The default of 5 s would count as work the wait for the last commit.
    commit_interval=0.25,
    consumer_poll_timeout=0.05,
    state_dir=directory,
    loglevel="WARNING",
    # By default a full prefetch queue stops fetching for a second, which starves a reader of 4 kB events.
    consumer_extra_config={"fetch.queue.backoff.ms": 10, "max.partition.fetch.bytes": 8 << 20},
    producer_extra_config={"linger.ms": 20, "compression.type": "lz4"},
)
frame = app.dataframe(app.topic(f"{name}.events", key_deserializer="str"))
frame = frame.apply(decide, stateful=True, metadata=True).filter(lambda row: row is not None)
frame.to_topic(app.topic(f"{name}.rows", key_serializer="str"))
app.run()
