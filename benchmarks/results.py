"""What a scenario reports: measures against their targets, and the figures behind them."""

import dataclasses
import operator
import statistics
from collections.abc import Sequence

_COMPARISONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt, "over": operator.gt}


class WrongOutput(Exception):
    """A timed system did not do its job, so its time means nothing."""


@dataclasses.dataclass(frozen=True)
class Measure:
    what: str
    value: float
    unit: str
    comparison: str
    target: float

    @property
    def met(self) -> bool:
        return _COMPARISONS[self.comparison](self.value, self.target)


@dataclasses.dataclass
class Report:
    """A scenario fills it as it goes, so a failure keeps what was measured before it."""

    measures: list[Measure] = dataclasses.field(default_factory=list)
    figures: dict = dataclasses.field(default_factory=dict)
    failures: list[str] = dataclasses.field(default_factory=list)
    seconds: float = 0

    def measure(self, what: str, value: float, unit: str, comparison: str, target: float) -> None:
        self.measures.append(Measure(what, value, unit, comparison, target))

    def as_json(self) -> dict:
        measures = [dataclasses.asdict(each) | {"met": each.met} for each in self.measures]
        return dataclasses.asdict(self) | {"measures": measures}


def spread(runs: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(runs), "min": min(runs), "max": max(runs)}


def percentile(values: Sequence[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]
