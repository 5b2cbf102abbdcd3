"""Match what a fault run sent with what came of it, by id."""

from collections import Counter
from dataclasses import dataclass


@dataclass
class Verdict:
    documents: int
    deleted: int  # with their topic, before a worker had committed them: not counted as lost
    lost: int
    duplicates: int
    dead_letters: int
    models: int


class Ledger:
    """Each document's key is its id. One that a producer sent twice is owed twice."""

    def __init__(self, pipeline):
        self._pipeline, self._names = pipeline, pipeline.names
        self._sent, self._owed = Counter(), Counter()

    def note_topic(self, *, doomed=False):
        """Take in the documents topic, and return its longest partition's length.

        Of a topic that is about to be deleted, only what was committed is owed.
        """
        topic = self._names.documents
        with self._pipeline.cluster() as cluster:
            ends = cluster.ends(topic)
            owed = cluster.committed(self._names.worker_group, [topic]) if doomed else ends
            for batch in cluster.read(topic):
                for key, part, at in zip(batch.keys, batch.partitions, batch.offsets, strict=True):
                    self._sent[int(key)] += 1
                    self._owed[int(key)] += at < owed.get((topic, part), 0)
        return max(ends.values())

    def verdict(self):
        """A result for a document that was never sent, or was aborted, counts as a duplicate."""
        self.note_topic()
        labels = self._pipeline.labels()
        dead = [int(key) for key, *_ in self._pipeline.records(self._names.dead_letters)]
        seen = Counter(int(label["id"]) for label in labels) + Counter(dead)
        return Verdict(
            documents=self._sent.total(),
            deleted=(self._sent - (self._owed | seen)).total(),
            lost=(self._owed - seen).total(),
            duplicates=(seen - self._sent).total(),
            dead_letters=len(set(dead)),
            models=len({label["model"] for label in labels}),
        )
