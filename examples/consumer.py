import json
import sys

from kafka import KafkaConsumer

broker, topic = sys.argv[1:]  # such as 127.0.0.1:9092 kubeverdict.decisions.pod_qos
options = {"group_id": f"print.{topic}", "auto_offset_reset": "earliest", "isolation_level": "read_committed"}
for record in KafkaConsumer(topic, bootstrap_servers=broker, **options):
    row = json.loads(record.value)
    print(row["seq"], row["op"], repr(row["subject"]), repr(row["explanation"]), flush=True)
