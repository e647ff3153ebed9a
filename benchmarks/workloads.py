"""Workloads, each of a steady size. `listing` gives one as it stands, and `turn_over` replaces its pods."""

from collections.abc import Sequence

from benchmarks import templates
from benchmarks.cluster import DAY, Cluster, Events, Values, timestamp

_USERS = [f"user{index}" for index in range(40)]
_QUEUES = ["analytics", "sandbox", "training", "reports", "search"]
_SERVICE_CPU = ["100m", "200m", "250m", "300m", "500m", "750m", "1", "1500m"]
_MEMORY = ["128Mi", "256Mi", "384Mi", "512Mi", "768Mi", "1Gi", "1536Mi", "2Gi", "3Gi"]
_GRACE_SECONDS = 30
_LARGEST_WAVE = 25


class Workload:
    stem: str
    pool: str
    stages: dict[str, templates.Template]

    def __init__(self, cluster: Cluster, namespace: str, index: int, size: int):
        self.cluster = cluster
        self.size = size
        self.app = f"{self.stem}-{index}"
        choose = cluster.random.choice
        self.values = {
            "namespace": namespace,
            "app": self.app,
            "user": choose(_USERS),
            "queue": choose(_QUEUES),
            "memory": choose(_MEMORY),
            "digest": cluster.hex(64),
            "hash": cluster.hex(10),
            "owner_uid": cluster.uid(),
        }
        self.pods: list[Values] = []

    def listing(self) -> Events:
        for pod in self.pods:
            yield self.cluster.event("ADDED", pod["stages"]["running"], pod)

    def _pod(self, name: str, age: float = 0, stages: dict | None = None, **values: str) -> Values:
        cluster = self.cluster
        pod = cluster.new_pod(name, cluster.random.choice(cluster.pools[self.pool]), self.values, age)
        pod.update(values, stages=stages or self.stages, stage="running" if age else None)
        return pod

    def _age(self, most: float) -> float:
        return self.cluster.random.uniform(self.size + 1, self.size + most)

    def _advance(self, pods: Sequence[Values], *stages: str) -> Events:
        """Takes the pods through the stages together, as controllers and kubelets do."""
        cluster = self.cluster
        for stage in stages:
            for pod in pods:
                if stage == "deleted":
                    yield cluster.event("DELETED", pod["stages"][pod["stage"]], pod)
                    continue
                pod["stage"] = stage
                if stage == "created":
                    pod["created"] = cluster.now
                elif stage == "stopping":
                    pod["deleted"] = timestamp(cluster.seconds + _GRACE_SECONDS)
                elif stage == "released":
                    pod["deleted"] = cluster.now
                else:
                    pod["updated"] = cluster.now
                    if stage == "starting":
                        pod["started"] = cluster.now
                yield cluster.event("ADDED" if stage == "created" else "MODIFIED", pod["stages"][stage], pod)

    def restart_container(self) -> Events:
        pod = self.cluster.random.choice(self.pods)
        if pod["stage"] == "running":
            pod["restarts"], pod["container_id"] = str(int(pod["restarts"]) + 1), self.cluster.hex(64)
            yield self.cluster.update(pod["stages"]["running"], pod)


class Service(Workload):
    """A Deployment with an SPD. Its pods get the SPD's name after they are created, as in the capture."""

    stem, pool, stages = "web", "online", templates.SERVICE_POD

    def __init__(self, cluster: Cluster, namespace: str, index: int, size: int):
        super().__init__(cluster, namespace, index, size)
        choose = cluster.random.choice
        self.values.update(cpu=choose(_SERVICE_CPU), pool=choose(["frontend", "backend", "share"]))
        self._names: set[str] = set()
        age = self._age(30 * DAY)
        self.pods = [self._replica(age - replica / 3) for replica in range(size)]
        self.spd = cluster.new(
            name=self.app, namespace=namespace, percent=str(choose((10, 20, 30))), latency="84.5", age=60 * DAY
        )
        self._choose_sentinels()

    def _replica(self, age: float = 0) -> Values:
        while (suffix := self.cluster.suffix()) in self._names:
            pass
        self._names.add(suffix)
        return self._pod(f"{self.app}-{self.values['hash']}-{suffix}", age)

    def _choose_sentinels(self) -> bool:
        """The controller's formula. Says whether a sentinel moved."""
        keys = sorted((pod["created"], pod["name"]) for pod in self.pods if pod["stage"])
        spd = self.spd
        before = spd.get("sentinel"), spd.get("extended")
        spd["sentinel_time"], spd["sentinel"] = keys[(len(keys) - 1) * int(spd["percent"]) // 100]
        spd["extended_time"], spd["extended"] = keys[(len(keys) - 1) * templates.EXTENDED_PERCENT // 100]
        spd["hash"] = self.cluster.hex(12)
        return before != (spd["sentinel"], spd["extended"])

    def _sync(self) -> Events:
        if self._choose_sentinels():
            yield self.cluster.update(templates.SPD, self.spd)

    def listing(self) -> Events:
        yield self.cluster.event("ADDED", templates.SPD, self.spd)
        yield from super().listing()

    def turn_over(self) -> Events:
        """A rolling update, a quarter of the pods at a time. The sentinels trail each wave."""
        self.values.update(hash=self.cluster.hex(10), digest=self.cluster.hex(64), owner_uid=self.cluster.uid())
        self._names.clear()
        old = self.cluster.random.sample(self.pods, len(self.pods))
        step = min(-(-self.size // 4), _LARGEST_WAVE)
        for start in range(0, len(old), step):
            leaving = old[start : start + step]
            coming = [self._replica() for _ in leaving]
            self.pods += coming
            yield from self._advance(coming, "created", "bound", "starting", "named", "running")
            yield from self._sync()
            yield from self._advance(leaving, "stopping", "stopped")
            self.pods = [pod for pod in self.pods if pod["stage"] != "stopped"]
            yield from self._advance(leaving, "released", "deleted")
            yield from self._sync()

    def report_latency(self) -> Events:
        self.spd["latency"] = f"{self.cluster.random.uniform(40, 130):.1f}"
        yield self.cluster.update(templates.SPD, self.spd)

    def change_percent(self) -> Events:
        self.spd["percent"] = str(self.cluster.random.randrange(5, 100, 5))
        yield self.cluster.update(templates.SPD, self.spd)
        yield from self._sync()


class Database(Workload):
    """A StatefulSet of NUMA-bound pods, which come back under the same names."""

    stem, pool, stages = "db", "numa", templates.STATEFUL_POD

    def __init__(self, cluster: Cluster, namespace: str, index: int, size: int):
        super().__init__(cluster, namespace, index, size)
        self.pods = [self._member(ordinal, self._age(60 * DAY)) for ordinal in range(size)]

    def _member(self, ordinal: int, age: float = 0) -> Values:
        return self._pod(f"{self.app}-{ordinal}", age, index=str(ordinal))

    def turn_over(self) -> Events:
        self.values["hash"] = self.cluster.hex(10)
        for ordinal in reversed(range(self.size)):
            yield from self._advance([self.pods[ordinal]], "stopping", "stopped", "released", "deleted")
            self.pods[ordinal] = self._member(ordinal)
            yield from self._advance([self.pods[ordinal]], "created", "bound", "starting", "running")


class Agents(Workload):
    """A system pod on each node. They stay."""

    stem, stages = "log-agent", templates.AGENT_POD

    def __init__(self, cluster: Cluster, namespace: str):
        super().__init__(cluster, namespace, 0, len(cluster.nodes))
        for node in cluster.nodes:
            pod = cluster.new_pod(f"{self.stem}-{node['name']}", node, self.values, self._age(80 * DAY))
            self.pods.append(pod | {"stages": self.stages, "stage": "running"})


class Job(Workload):
    """A recurring Job on reclaimed resources, scheduled by YuniKorn. Each run is a new application."""

    stem, pool, stages = "rollup", "batch", templates.JOB_POD

    def __init__(self, cluster: Cluster, namespace: str, index: int, size: int):
        super().__init__(cluster, namespace, index, size)
        self.values["cpu"] = cluster.random.choice(["250", "500", "1k", "1500", "2k"])
        self._runs = 29_000_000
        self._next_run(self._age(3600))

    def _next_run(self, age: float = 0) -> None:
        self._runs += 1
        owner = f"{self.app}-{self._runs}"
        self.values.update(owner=owner, owner_uid=self.cluster.uid())
        self.pods = [self._pod(f"{owner}-{index}-{self.cluster.suffix()}", age) for index in range(self.size)]

    def turn_over(self) -> Events:
        yield from self._advance(self.pods, "finished", "released", "deleted")
        self._next_run()
        yield from self._advance(self.pods, "created", "bound", "starting", "running")

    def turn_over_briefly(self) -> Events:
        """As a producer that polls sees it: each pod is running, and then it is gone."""
        yield from self._advance(self.pods, "deleted")
        self._next_run()
        for pod in self.pods:
            pod["stage"] = "running"
        yield from self.listing()


class Gang(Workload):
    """A recurring Spark application: a driver and executors, each of which replaces a placeholder."""

    stem, pool, stages = "etl", "batch", templates.EXECUTOR_POD

    def __init__(self, cluster: Cluster, namespace: str, index: int, size: int):
        super().__init__(cluster, namespace, index, max(size, 2))
        self.values["executors"] = str(self.size - 1)
        self._next_run(self._age(3600))

    def _next_run(self, age: float = 0) -> None:
        stem = f"{self.app}-{self.cluster.hex(16)}"
        self.values.update(application=self.cluster.hex(32), owner=f"{stem}-driver")
        driver = self._pod(f"{stem}-driver", age, templates.DRIVER_POD)
        self.values["owner_uid"] = driver["uid"]
        self.pods = [driver, *(self._pod(f"{stem}-exec-{index}", age) for index in range(1, self.size))]

    def _placeholder(self, group: str, stages: dict) -> Values:
        name = f"tg-spark-{self.values['application'][:22]}-spark-{group}-{self.cluster.suffix(10)}"
        return self._pod(name, stages=stages)

    def turn_over(self) -> Events:
        yield from self._advance(self.pods, "finished", "deleted")
        self._next_run()
        driver, *executors = self.pods
        placeholders = [self._placeholder("driver", templates.DRIVER_PLACEHOLDER)]
        placeholders += [self._placeholder("executor", templates.EXECUTOR_PLACEHOLDER) for _ in executors]
        yield from self._advance([driver], "created")
        yield from self._advance(placeholders, "created", "bound", "starting", "running")
        for pod, placeholder in zip(self.pods, placeholders, strict=True):
            if pod is not driver:
                yield from self._advance([pod], "created")
            yield from self._advance([placeholder], "stopping", "stopped", "released", "deleted")
            pod["node"], pod["host_ip"] = placeholder["node"], placeholder["host_ip"]
            yield from self._advance([pod], "bound", "starting", "running")
