"""A trained model: all that decides a result, and the serving path through it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from textcls.config import Config
from textcls.documents import Document, Truth, truth_of
from textcls.features.extractor import Extractor, Reading, read_together
from textcls.features.rows import TermRows, join_rows
from textcls.features.statistics import Statistics
from textcls.features.term_names import TermNames
from textcls.features.views import CHARACTERS, STEMS, SUBWORDS, WORDS, ZONE
from textcls.features.vocabulary import Vocabulary
from textcls.features.weighting import Weighting, gather_statistics, global_weights
from textcls.kernels.arrays import F32, I64, U8, U32, Bool, require
from textcls.kernels.compiling import kernel
from textcls.kernels.packing import content_hash
from textcls.learners.ensemble import Ensemble
from textcls.learners.sigmoid import LabelCalibration
from textcls.model.familiarity import Familiarity
from textcls.model.held_out import HeldOut
from textcls.model.hierarchy import Hierarchy, with_inner_nodes
from textcls.model.policy import Policy
from textcls.model.predictions import Abstention, Predictions, join_predictions
from textcls.model.rules import Rules
from textcls.text.batch import chunks
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import Normaliser

_EMPTY, _NO_KNOWN_TERMS = int(Abstention.EMPTY), int(Abstention.NO_KNOWN_TERMS)
_UNFAMILIAR = int(Abstention.UNFAMILIAR)
_UNCHECKED = np.empty(0, np.float32), 0.0


class Profile(msgspec.Struct, frozen=True):
    """How the model did in cross-validation."""

    documents: int
    accuracy: float  # of the likeliest class
    coverage: float
    known_share: float
    label_shares: tuple[float, ...]
    notes: tuple[str, ...]
    f1: float | None = None  # micro-F1, for a multi-label model


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Immutable and thread-safe. Making one checks every shape and index that a kernel uses."""

    config: Config
    labels: tuple[str, ...]  # the classes, then any other nodes of their hierarchy
    normaliser: Normaliser
    lexicon: Lexicon
    vocabulary: Vocabulary
    statistics: Statistics  # of the training set: IDF epoch 0
    scale: F32
    ensemble: Ensemble
    thresholds: F32  # the least confidence at which each label is given
    sample: TermRows  # for the guard on live IDF
    profile: Profile
    familiarity: Familiarity | None = None  # without it, no text is unfamiliar
    boosts: F32 | None = None
    rules: Rules | None = None
    held_out: HeldOut | None = None
    # A hash of the rest. It is stored, so that it stays the same in releases with more fields.
    version: str = ""

    def __post_init__(self) -> None:
        terms, labels, classes = len(self.vocabulary), len(self.labels), self.ensemble.classes
        require(
            len(set(self.labels)) == len(self.profile.label_shares) == labels >= classes > 1
            and self.labels == with_inner_nodes(self.classes, self.hierarchy)
            and self.thresholds.shape == (labels,)
            and (self.boosts is None or (self.boosts.shape == (classes,) and self.boosts.min() > 0))
            and len(self.ensemble.bases) == len(self.config.models),
            "classes",
        )
        counts = self.statistics.counts
        require(
            counts.shape == (terms,) and counts.min() >= 0 and self.statistics.total >= 0,
            "statistics",
        )
        self.ensemble.check(terms)
        if self.rules:
            self.rules.check(labels)
        if self.held_out:
            self.held_out.check(classes)
        self.sample.check(terms)
        require(self.weighting.terms == terms, "weighting")
        if not self.version:
            object.__setattr__(self, "version", content_hash(self)[:12])
        require(re.fullmatch("[0-9a-f]{12}", self.version), "version")

    def __repr__(self) -> str:
        return f"<Model {self.version}: {len(self.labels)} classes, {len(self.vocabulary):,} terms>"

    @property
    def multi_label(self) -> bool:
        return isinstance(self.ensemble.calibration, LabelCalibration)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that the training documents had."""
        return self.labels[: self.ensemble.classes]

    @property
    def hierarchy(self) -> str | None:
        return self.config.hierarchy or None

    @cached_property
    def policy(self) -> Policy:
        tree = Hierarchy.of(self.labels, self.hierarchy, exclusive=not self.multi_label)
        return Policy(tree, self.thresholds, self.boosts)

    @cached_property
    def idf(self) -> F32:
        return self.idf_from(self.statistics)

    @cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.config, self.normaliser, self.lexicon)

    @cached_property
    def weighting(self) -> Weighting:
        return Weighting.of(self.config, self.vocabulary.sources, self.scale)

    @cached_property
    def _meaningful(self) -> Bool:
        """Terms that count as known text; punctuation and parts of speech don't."""
        return np.isin(self.vocabulary.sources % ZONE, (WORDS, STEMS, CHARACTERS, SUBWORDS))

    @cached_property
    def term_names(self) -> TermNames:
        return TermNames(self.vocabulary, self.extractor)

    def warm_up(self) -> None:
        """Build the tables and load the kernels now, so that the first batch does not wait."""
        self.classify(["text", Document("文本", "标题")])

    def for_serving(self) -> Model:
        """The same model in less memory: only reports need its linear base models apart."""
        if not self.ensemble.is_linear:
            return replace(self, held_out=None)
        config = msgspec.structs.replace(self.config, models=self.config.models[:1])
        return replace(self, config=config, ensemble=self.ensemble.as_one_base(), held_out=None)

    def idf_from(self, statistics: Statistics) -> F32:
        return global_weights(self.config, statistics)

    def tally(self, terms: TermRows, keep: Bool | None = None) -> Statistics:
        return gather_statistics(self.config, terms, len(self.vocabulary), keep)

    def terms(self, documents: Sequence[str | Document]) -> TermRows:
        return join_rows([self._terms(self.extractor.read(chunk)) for chunk in chunks(documents)])

    def probabilities(self, terms: TermRows, idf: F32) -> F32:
        return self.ensemble.probabilities(
            self.weighting(terms, idf), self.ensemble.features(terms)
        )

    def classify(
        self,
        documents: Sequence[str | Document],
        *,
        idf: F32 | None = None,
        keep_terms: bool = False,
    ) -> Predictions:
        """Score a batch against an IDF epoch, by default the training set's."""
        scorers = [(self, self.idf if idf is None else idf)]
        return classify_together(scorers, documents, keep_terms=keep_terms)[0]

    def decide(
        self, reading: Reading, rows: TermRows, truncated: Bool, idf: F32, *, keep_terms: bool
    ) -> Predictions:
        """Score a chunk whose terms are counted, and apply the policy."""
        text, documents = reading.text, reading.documents
        probabilities = self.probabilities(rows, idf)
        check = self.familiarity
        familiar = (check.scores(text, documents), check.limit) if check else _UNCHECKED
        abstention = _unreadable(rows.words, rows.offsets, rows.ids, self._meaningful, *familiar)
        ruled = self.rules.match(text, documents, len(self.labels)) if self.rules else None
        best, confidence, given = self.policy.choose(probabilities, abstention, ruled)
        kept = rows if keep_terms else None
        return Predictions(
            probabilities, best, confidence, abstention, rows.known, truncated, kept, given, ruled
        )

    def answers(self, predictions: Predictions, *, abstain: bool = True) -> list[Truth | None]:
        """Name each document's label or labels. None is an abstention."""
        names = np.array(self.labels, object)
        if predictions.given is None:
            found: list[Truth | None] = names.take(predictions.best).tolist()
        else:
            found = [truth_of(names[flags]) for flags in predictions.given]
        for row in np.flatnonzero(predictions.abstention).tolist() if abstain else ():
            found[row] = None
        return found

    def rules_fired(self, predictions: Predictions) -> list[str | None]:
        """Name a keyword that decided each document's labels: the first label's, if it has one."""
        keywords: list[str | None] = [None] * len(predictions.best)
        if self.rules and (ruled := predictions.ruled) is not None:
            for row in np.flatnonzero(ruled.any(axis=1)).tolist():
                number = ruled[row, predictions.best[row]] or ruled[row].max() or ruled[row].min()
                keywords[row] = self.rules.keyword(number)
        return keywords

    def _terms(self, reading: Reading) -> TermRows:
        ids = self.vocabulary.ids_of(reading.found.keys)
        return self.extractor.count(reading, ids, len(self.vocabulary))


def classify_together(
    scorers: Sequence[tuple[Model, F32]],
    documents: Sequence[str | Document],
    *,
    keep_terms: bool = False,
) -> list[Predictions]:
    """Score a batch with each model and its IDF. Those that share a lexicon segment it once."""
    extractors = [model.extractor for model, _ in scorers]
    parts: list[list[Predictions]] = [[] for _ in scorers]
    for chunk in chunks(documents):
        readings = read_together(extractors, chunk)
        for (model, idf), reading, own in zip(scorers, readings, parts, strict=True):
            rows = model._terms(reading)
            own.append(model.decide(reading, rows, chunk.truncated, idf, keep_terms=keep_terms))
    return list(map(join_predictions, parts))


@kernel
def _unreadable(
    words: F32, offsets: I64, ids: U32, meaningful: Bool, familiarity: F32, limit: float
) -> U8:
    abstention = np.zeros(len(words), np.uint8)
    for row in range(len(words)):
        entry = offsets[row]
        while entry < offsets[row + 1] and not meaningful[ids[entry]]:
            entry += 1
        if len(familiarity) and familiarity[row] < np.float32(limit):
            abstention[row] = _UNFAMILIAR
        elif words[row] == 0:
            abstention[row] = _EMPTY
        elif entry == offsets[row + 1]:
            abstention[row] = _NO_KNOWN_TERMS
    return abstention
