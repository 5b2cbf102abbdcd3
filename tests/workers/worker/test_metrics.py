from collections import Counter
from unittest.mock import Mock

from prometheus_client import CollectorRegistry

from workers.runtime.endpoints import Health
from workers.worker.metrics import WorkerMetrics


def test_abstentions_and_ambiguous_documents_are_counted():
    reloader = Mock(reloads=Counter(), redis_up=True, current=lambda: None)
    main = Mock(reloader=reloader)
    tasks = Mock(main=main, current={"main": main})
    metrics = WorkerMetrics(tasks, Mock(up=True), lambda: Health(True, True, "idle"))
    (registry := CollectorRegistry()).register(metrics)
    metrics.committed(Counter(unfamiliar=3, ambiguous=2), [], 0, 1)
    value = registry.get_sample_value
    assert value("textcls_abstentions_total", {"reason": "unfamiliar"}) == 3
    assert value("textcls_abstentions_total", {"reason": "empty"}) == 0
    assert value("textcls_ambiguous_documents_total") == 2
