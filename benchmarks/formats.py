"""What a message's form costs a worker: `python -m benchmarks.formats`.

It times the worker's own work on the sample corpus's headlines, from records' bytes to labels'
bytes, in the thread's CPU time. The Kafka client is left out.
"""

import time
from itertools import batched, cycle, islice

from benchmarks.harness import table
from tests.corpora import sample_model, sample_rows
from tests.pipeline import to_json
from tests.serialisers import frame
from tests.servers.schema_registry import SchemaRegistry
from workers.messages.documents import DocumentSettings
from workers.messages.records import Batch
from workers.messages.schemas import SchemaSettings
from workers.runtime.settings import Names
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Served, Serving
from workers.worker.delivery import OutputLimits
from workers.worker.labelling import Labeller

DOCUMENTS, ROUNDS = 1000, 15
LIMITS = OutputLimits(*[10**6] * 4)


def cases(url):
    """Yield a name, the values, and the settings that read them."""
    texts = islice(cycle(row["text"][:30] for row in sample_rows("test")), DOCUMENTS)
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    plain, framed = list(map(to_json, rows)), DocumentSettings(schemas=SchemaSettings(url))
    canal = [to_json({"type": "INSERT", "data": some}) for some in batched(rows, 10, strict=True)]
    debezium = [to_json({"op": "c", "before": None, "after": row}) for row in rows]
    yield "JSON", plain, DocumentSettings(), Names()
    yield "Canal, 10 rows a message", canal, DocumentSettings(rows_field="data"), Names()
    yield "Debezium", debezium, DocumentSettings(rows_field="after"), Names()
    for name, kind in {"JSON Schema": "json", "Avro": "avro", "Protobuf": "protobuf"}.items():
        yield name, frame(url, kind, "documents", rows)[0], framed, Names()
    yield "JSON, routed", plain, DocumentSettings(), Names(routes="*=routed")
    yield "JSON, with Avro labels", plain, framed, Names(avro_labels_topic="avro")


def microseconds(labeller, values, tasks):
    zeros, nothing, times = [0] * len(values), [None] * len(values), []
    topics = ["documents"] * len(values)
    batch = Batch(topics, zeros, range(len(values)), zeros, nothing, values, nothing)
    for _ in range(ROUNDS):
        started = time.thread_time()
        output = labeller.label(batch, tasks, LIMITS)
        times.append(time.thread_time() - started)
        assert len(output.labels) == DOCUMENTS
    return 1e6 * min(times) / DOCUMENTS


def main():
    model = sample_model("full")
    tasks, found = {"main": Serving(Served(model, 0, model.idf))}, []
    with SchemaRegistry() as registry:
        for name, values, documents, names in cases(registry.url):
            labeller = Labeller(LabellingSettings(documents), names)
            found.append([name, f"{microseconds(labeller, values, tasks):.1f}"])
    table(["Messages", "µs a document"], found)


if __name__ == "__main__":
    main()
