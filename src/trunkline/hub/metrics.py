"""The figures that one process of the hub keeps for Prometheus."""

from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from trunkline.hub.fleet.health import Health

ADDED = "(added)"
"""The label of every agent that a tenant added. Their names are private, and unbounded in number."""
BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)


class Metrics:
    """The counters of one hub, in a registry of its own, since a program may run several hubs."""

    def __init__(self) -> None:
        self.worker_file: Path | None = None
        """Under `--workers`, this is where the process leaves its figures, beside those of the others."""
        self.breakers: WeakKeyDictionary[Health, str] = WeakKeyDictionary()
        """The circuit breakers of the agents that were called, each with its agent's label."""
        self._registry = CollectorRegistry()
        self.turns = self._counter("turns", "Turns that ended, by outcome.", "outcome")
        self.turns_running = Gauge(
            "trunkline_turns_running", "Turns that are under way.", registry=self._registry
        )
        self.turn_seconds = self._histogram("turn_seconds", "From a turn's start to its stored end.")
        self.first_text_seconds = self._histogram(
            "first_text_seconds", "From a turn's start to its first text."
        )
        self.agent_calls = self._counter(
            "agent_calls", "Calls to agents, by agent and outcome.", "agent", "outcome"
        )
        self.dropped_envelopes = self._counter(
            "dropped_envelopes", "Extension payloads that were invalid or too many, by agent.", "agent"
        )
        self.takeovers = self._counter("takeovers", "Turns that this process picked up.")
        self.deliveries = self._counter(
            "deliveries", "Attempts at e-mails, webhooks and other messages, by result.", "kind", "result"
        )
        tokens = self._counter("tokens", "Tokens of this process's calls to models.", "type")
        self.input_tokens = tokens.labels("input")
        self.output_tokens = tokens.labels("output")

    def share(self) -> None:
        """Leave this worker's figures for whichever worker is scraped."""
        if self.worker_file:
            draft = self.worker_file.with_suffix(".draft")
            draft.write_bytes(generate_latest(self))
            draft.replace(self.worker_file)

    def collect(self) -> Iterator[Metric]:
        """Yield this process's figures, as a collector of prometheus_client does."""
        for family in self._registry.collect():
            # The library adds a series with the time of creation to each one, which doubles their number.
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
            yield family
        breakers = GaugeMetricFamily(
            "trunkline_breakers_open", "Circuit breakers that are open, by agent.", labels=["agent"]
        )
        open_by_label = dict.fromkeys(self.breakers.values(), 0)
        for health, label in self.breakers.items():
            open_by_label[label] += health.is_open
        for label, count in open_by_label.items():
            breakers.add_metric([label], count)
        yield breakers

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"trunkline_{name}", description, labels, registry=self._registry)

    def _histogram(self, name: str, description: str) -> Histogram:
        return Histogram(f"trunkline_{name}", description, buckets=BUCKETS, registry=self._registry)


class WorkerMetrics:
    """Collects the figures that all workers left in a folder, each series with a `worker` label."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        for file in sorted(self._folder.glob("*.prom")):
            for found in text_string_to_metric_families(file.read_text(encoding="utf-8")):
                family = families.setdefault(found.name, Metric(found.name, found.documentation, found.type))
                for sample in found.samples:
                    family.add_sample(sample.name, sample.labels | {"worker": file.stem}, sample.value)
        return list(families.values())
