"""Each scenario is a function of the bench and the report that it fills. They run in this order."""

from benchmarks.scenarios import churn, files, growth, largest, mix, responsiveness, throughput

SCENARIOS = {
    "mix": mix.mix,
    "throughput": throughput.throughput,
    "run": files.run,
    "journal": files.journal,
    "replay": files.replay,
    "latency": responsiveness.latency,
    "idle": responsiveness.idle,
    "largest": largest.largest,
    "scale": growth.scale,
    "crowd": growth.crowd,
    "churn": churn.churn,
}
