"""Keywords that force or forbid a label, all matched in one pass over a text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from textcls.documents import lineage, to_label
from textcls.errors import InputError, quote_all
from textcls.kernels.arrays import (
    I32,
    I64,
    U8,
    U16,
    U32,
    Bool,
    are_indices,
    are_offsets,
    offsets_of,
    require,
)
from textcls.kernels.compiling import kernel
from textcls.text.lexicon import (
    BASE,
    MAX_WORD_LENGTH,
    PARENT,
    SENSE,
    Entry,
    Lexicon,
    Meaning,
    build_lexicon,
)
from textcls.text.normaliser import LETTER, MARK, Normaliser, Text

# Whether each forbids.
ACTIONS = frozendict({"": False, "force": False, "强制": False, "forbid": True, "禁止": True})


class Rule(NamedTuple):
    keyword: str
    label: str
    forbids: bool = False

    @classmethod
    def of(cls, keyword: object, label: object, action: str = "") -> Rule:
        if (forbids := ACTIONS.get(action.strip().lower())) is None:
            raise InputError(f"the action {quote_all([action])} is not force or forbid")
        word, name = to_label(keyword), to_label(label)
        if not (word and name):
            raise InputError("a rule needs a keyword and a label")
        return cls(word, name, forbids)


class Rules(msgspec.Struct, frozen=True):
    """Keyword `k`, from 1, is sense `k` of the trie, and has the effects from `offsets[k]`."""

    trie: Lexicon
    offsets: I64
    labels: I64
    forbids: Bool

    def check(self, labels: int) -> None:
        require(
            are_offsets(self.offsets, len(self.labels))
            and len(self.offsets) == len(self.trie.meanings) + 1
            and are_indices(self.labels, labels)
            and self.forbids.shape == self.labels.shape,
            "rules",
        )

    def keyword(self, number: int) -> str:
        return self.trie.meanings[abs(number)].synonym

    def listed(self, labels: Sequence[str]) -> Iterator[Rule]:
        keywords = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets)).tolist()
        for number, label, forbids in zip(keywords, self.labels, self.forbids, strict=True):
            yield Rule(self.keyword(number), labels[label], bool(forbids))

    def match(self, text: Text, documents: I64, labels: int) -> I32:
        """For each document and label: a keyword that forces it, negative if it forbids, or 0."""
        ruled = np.zeros((len(documents) - 1, labels), np.int32)
        trie, effects = self.trie, (self.offsets, self.labels, self.forbids)
        bounds = text.offsets[documents]
        _match(text.codes, text.kinds, bounds, trie.alphabet, trie.nodes, *effects, ruled)
        return ruled


def compile_rules(
    rules: Iterable[Rule], labels: Sequence[str], separator: str | None, normaliser: Normaliser
) -> Rules | None:
    """A rule that forbids a label forbids its descendants too."""
    rules, numbers = list(rules), {label: number for number, label in enumerate(labels)}
    if not rules:
        return None
    if unknown := sorted({rule.label for rule in rules} - numbers.keys()):
        raise InputError(
            f"the rules name {quote_all(unknown, 5)}, but the model's labels are "
            f"{quote_all(labels, 10)}"
        )
    families: dict[str, list[int]] = {label: [] for label in labels}
    for label, number in numbers.items():
        for node in lineage(label, separator):
            families[node].append(number)
    spellings: dict[str, str] = {}
    effects: dict[str, set[tuple[int, bool]]] = {}
    for rule, key in zip(rules, normaliser.strings([r.keyword for r in rules]), strict=True):
        if not 0 < len(key) <= MAX_WORD_LENGTH:
            raise InputError(
                f"a keyword needs 1 to {MAX_WORD_LENGTH} visible characters: "
                f"{quote_all([rule.keyword])} has {len(key)}"
            )
        spellings[key] = min(spellings.get(key, rule.keyword), rule.keyword)
        affected = families[rule.label] if rule.forbids else [numbers[rule.label]]
        effects.setdefault(key, set()).update((label, rule.forbids) for label in affected)
    keys = sorted(effects)
    # Senses are numbered in order of frequency, so each keyword's number stands in for that.
    entries = {key: Entry(True, n, Meaning(synonym=spellings[key])) for n, key in enumerate(keys)}
    pairs = np.array([effect for key in keys for effect in sorted(effects[key])], np.int64)
    offsets = offsets_of([0, *(len(effects[key]) for key in keys)])
    return Rules(build_lexicon(entries, 1), offsets, pairs[:, 0].copy(), pairs[:, 1] > 0)


@kernel
def _joins(codes: U32, kinds: U8, at: int) -> bool:
    """Whether a character and the one before it are in one word, of a script that has spaces."""
    for i in (at - 1, at):
        has_spaces = codes[i] < 0xE00 or 0x1E00 <= codes[i] < 0x2000
        if not (has_spaces and LETTER <= kinds[i] <= MARK):
            return False
    return True


@kernel
def _match(
    codes: U32,
    kinds: U8,
    bounds: I64,
    alphabet: U16,
    nodes: I32,
    offsets: I64,
    labels: I64,
    forbids: Bool,
    ruled: I32,
) -> None:
    for document in range(len(ruled)):
        for start in range(bounds[document], bounds[document + 1]):
            node, end = np.int64(alphabet[codes[start]]), start + 1
            if not node or (start and _joins(codes, kinds, start)):
                continue
            while True:
                keyword = nodes[node, SENSE]
                if keyword and not _joins(codes, kinds, end):
                    for effect in range(offsets[keyword], offsets[keyword + 1]):
                        earlier = ruled[document, labels[effect]]
                        if earlier == 0 or (earlier > 0 and forbids[effect]):
                            ruled[document, labels[effect]] = (
                                -keyword if forbids[effect] else keyword
                            )
                child = np.int64(nodes[node, BASE]) + alphabet[codes[end]]
                if nodes[child, PARENT] != node:
                    break
                node, end = child, end + 1
