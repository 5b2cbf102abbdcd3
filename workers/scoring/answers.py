"""From documents to their label messages, for every task and whatever is rolling out. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textcls.curation.suggestions import doubts
from textcls.documents import Document
from textcls.features.rows import TermRows
from textcls.kernels.arrays import Bool
from textcls.labels.building import label_messages
from textcls.labels.message import Answer, LabelMessage, Opinion, encode_label
from textcls.model.fitted import Model, classify_together
from textcls.model.predictions import Abstention, Predictions
from workers.messages.records import Record, record_size
from workers.messages.review import review_message
from workers.messages.tasks import MAIN
from workers.scoring.review import LeastConfident
from workers.scoring.sampling import id_hashes, sample
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Served, Serving

Scores = tuple[list[LabelMessage], Predictions]
# Where in Kafka the documents were: columns for a message's fields from `partition` on.
Source = Sequence[Sequence[Any]]


def count_name(task: str, what: str) -> str:
    """Name a task's abstentions or reviews among the counts."""
    return what if task == MAIN else f"{task}/{what}"


@dataclass
class Answers:
    """All that the models said of a batch, with a row for each document."""

    documents: Sequence[Document]
    ids: Sequence[bytes]
    by_task: dict[str, list[LabelMessage]] = field(default_factory=dict)
    reviewed: dict[str, set[int]] = field(default_factory=dict)
    terms: dict[str, TermRows] = field(default_factory=dict)  # each task's active model's

    @property
    def messages(self) -> list[LabelMessage]:
        """The main task's messages, which hold the other tasks' answers."""
        return self.by_task[MAIN]

    def reviews(self, limit: int, left_out: Set[int] = frozenset()) -> Iterator[tuple[str, Record]]:
        """Yield each review record of at most `limit` bytes, after the name that counts it."""
        for task, rows in self.reviewed.items():
            for row in sorted(rows - left_out):
                item = review_message(self.documents[row], self.by_task[task][row], task)
                if record_size(*(review := Record(self.ids[row], encode_label(item)))) <= limit:
                    yield count_name(task, str(item.review)), review

    def outcomes(self, left_out: Set[int] = frozenset()) -> Counter[str]:
        """Count the main task's outcomes, and each task's reasons to abstain."""
        counts: Counter[str] = Counter()
        for task, messages in self.by_task.items():
            reasons = Counter(filter(None, [message.reason for message in messages]))
            reasons.subtract(filter(None, [messages[row].reason for row in left_out]))
            counts.update({count_name(task, why): n for why, n in reasons.items()})
            if task == MAIN:
                counts["abstained"] = reasons.total()
                counts["labelled"] = len(messages) - len(left_out) - reasons.total()
        return counts


class Scorer:
    def __init__(self, settings: LabellingSettings) -> None:
        self._settings = settings
        self._least_confident: defaultdict[str, LeastConfident] = defaultdict(
            lambda: LeastConfident(settings.review.uncertain_rate)
        )

    def answer(
        self,
        documents: Sequence[Document],
        ids: Sequence[bytes],
        tasks: Mapping[str, Serving],
        source: Source = (),
        *,
        keep_terms: bool = False,
    ) -> Answers:
        """`tasks` has the main task and any others. `ids` choose the samples."""
        answers = Answers(documents, ids)
        hashes, rates = id_hashes(ids), self._settings.review
        audited = sample(hashes, "audit", rates.audit_rate)
        scores = self._score([s.active for s in tasks.values()], documents, source, keep_terms)
        for (task, serving), (messages, predictions) in zip(tasks.items(), scores, strict=True):
            if keep_terms and predictions.terms is not None:
                answers.terms[task] = predictions.terms
            if candidate := serving.candidate:
                chosen = sample(hashes, candidate.model.version, serving.percent / 100)
                # Verdicts on the audit sample decide a rollout, so both models score all of it.
                if rows := np.flatnonzero(chosen | audited).tolist():
                    share = [documents[row] for row in rows]
                    ((theirs, _),) = self._score([candidate], share, _take(source, rows))
                    _pair(messages, rows, theirs, chosen & (serving.mode == "canary"))
            answers.by_task[task] = messages
            if rates.audit_rate or rates.uncertain_rate:
                uncertain = self._uncertain(task, serving.active.model, predictions, ~audited)
                answers.reviewed[task] = _mark_reviews(messages, uncertain, audited)
        _combine(answers.by_task)
        return answers

    def _score(
        self,
        models: list[Served],
        documents: Sequence[Document],
        source: Source,
        keep_terms: bool = False,
    ) -> list[Scores]:
        settings = self._settings.labels
        scorers = [(served.model, served.idf) for served in models]
        found = classify_together(scorers, documents, keep_terms=keep_terms or settings.needs_terms)
        scores = []
        for served, predictions in zip(models, found, strict=True):
            model, epoch, idf = served.model, served.epoch, served.idf
            messages = label_messages(
                model, documents, predictions, settings, epoch=epoch, idf=idf, source=source
            )
            scores.append((messages, predictions))
        return scores

    def _uncertain(self, task: str, model: Model, found: Predictions, free: Bool) -> list[int]:
        eligible = free & (found.abstention != Abstention.EMPTY)
        if found.ruled is not None:
            eligible &= ~found.ruled.any(axis=1)
        confidence = found.confidence
        # The likeliest label says nothing of the others, and a sure parent hides an unsure leaf.
        if model.multi_label or model.hierarchy:
            confidence = (1 - doubts(model, found)).astype(np.float32)
        unfamiliar = found.abstention == Abstention.UNFAMILIAR
        return self._least_confident[task].pick(confidence, eligible, unfamiliar)


def _mark_reviews(messages: list[LabelMessage], uncertain: list[int], audited: Bool) -> set[int]:
    audit = np.flatnonzero(audited).tolist()
    for row in uncertain:
        messages[row].review = "uncertain"
    for row in audit:
        messages[row].review = "audit"
    return {*uncertain, *audit}


def _combine(answers: Mapping[str, list[LabelMessage]]) -> None:
    """Put the other tasks' answers in the main task's messages."""
    if others := [task for task in answers if task != MAIN]:
        columns = [map(Answer.of, answers[task]) for task in others]
        for message, *row in zip(answers[MAIN], *columns, strict=True):
            message.tasks = dict(zip(others, row, strict=True))


def _pair(
    messages: list[LabelMessage], rows: list[int], candidates: list[LabelMessage], serves: Bool
) -> None:
    """Add the other model's opinion to each row, and put the candidate first where it serves."""
    for row, candidate, swap in zip(rows, candidates, serves[rows].tolist(), strict=True):
        first, other = (candidate, messages[row]) if swap else (messages[row], candidate)
        first.other = Opinion.of(other)
        if first.truth is None:  # a single-label model drops a truth that can judge the other
            first.truth = other.truth
        messages[row] = first


def _take(source: Source, rows: list[int]) -> Source:
    return [[column[row] for row in rows] for column in source]
