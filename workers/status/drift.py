"""Warnings about the models that are deployed. They stop nothing, and are no fault of a process."""

from collections.abc import Iterator

from workers.monitor.catalog import Catalog
from workers.monitor.disagreement import weigh
from workers.monitor.drift import DRIFT_WINDOWS, Signal, drifts
from workers.monitor.traffic import measure_traffic
from workers.store.registry import Registry
from workers.store.reloader import Reloader
from workers.store.windows import read_windows


def drift_warnings(registry: Registry, running: Reloader | None = None) -> Iterator[str]:
    """The models are loaded, unless a reloader that is `running` has them."""
    catalog = Catalog(running or Reloader(registry))
    if not (deployment := catalog.refresh()):
        return
    windows = read_windows(registry)
    traffic = {window: measure_traffic(windows[window]) for window in DRIFT_WINDOWS}
    for version in filter(None, (deployment.active, deployment.candidate)):
        found: dict[str, tuple[str, Signal]] = {}
        for window, models in traffic.items():
            if version in models and (baseline := catalog.baseline(version)):
                for signal in drifts(models[version], baseline):
                    found.setdefault(signal.name, (window, signal))
        model = f"{deployment.role(version)} model {version}"
        for window, signal in found.values():
            yield f"{model} drifts in {signal.name} (last {window}): {signal.meaning}"
    evidence = weigh(registry, catalog, deployment, windows)
    if evidence and (disagreement := evidence.disagreement) and disagreement.is_suspect:
        yield f"candidate {deployment.candidate} {disagreement}: see `textcls rollout`"
