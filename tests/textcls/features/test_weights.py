"""Each weighting, factor and selection method, against values worked out by hand."""

from math import log, sqrt

import numpy as np
import pytest

from textcls.config import Config, changed
from textcls.documents import Document, Role
from textcls.features.extractor import Extractor
from textcls.features.rows import Vectors
from textcls.features.selection import term_scores
from textcls.text.dictionary import UserWord, UserWords, lexicon_with
from textcls.text.normaliser import standard_normaliser
from textcls.training.corpus import Corpus, count_terms
from textcls.training.space import fit_space

BARE = Config(weighting="tf", normalise=False, smooth=False)
FOUR = ["球 赛 球 队", "球 股", "股 市 股 股", "市 队"]
NO_WORDS = UserWords()


def fitted(documents, changes, user=NO_WORDS):
    """The first half of the documents are one class, and the rest another."""
    config, lexicon, count = changed(BARE, changes), lexicon_with(user), len(documents)
    labels = (np.arange(count) >= count / 2).astype(np.int64)
    corpus = Corpus(
        documents, labels, ("S", "F"), np.arange(count, dtype=np.uint64), np.arange(count)
    )
    counted = count_terms(corpus, config, lexicon)
    space = fit_space(config, corpus, counted, np.arange(count))
    vocabulary = counted.vocabulary.take(space.kept)
    name = Extractor(config, standard_normaliser(), lexicon).name
    zones = [("", "lead ", "tail ")[source // 16] for source in vocabulary.sources]
    names = [z + name(vocabulary.sources[t], vocabulary.spell(t)) for t, z in enumerate(zones)]
    return space, names, labels


def weights(documents, changes, user=NO_WORDS):
    """The weights of the first document's terms, by name."""
    space, names, _ = fitted(documents, changes, user)
    offsets, ids, values, _ = space.weigh(space.training)
    found = zip(ids[: offsets[1]], values[: offsets[1]].tolist(), strict=True)
    return {names[term]: value for term, value in found}


def near(expected):
    return pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"weighting": "tf"}, (2, 1, 1)),
        ({"weighting": "tf", "normalise": True}, (2 / sqrt(6), 1 / sqrt(6), 1 / sqrt(6))),
        ({"weighting": "idf"}, (0.6931, 1.3863, 0.6931)),
        ({"weighting": "tfidf"}, (1.3863, 1.3863, 0.6931)),
        ({"weighting": "tfc"}, (0.6667, 0.6667, 0.3333)),
        ({"weighting": "itc"}, (0.5783, 0.7297, 0.3649)),
        ({"weighting": "tfiwf"}, (3.8436, 6.1748, 3.2104)),
        ({"weighting": "idf", "smooth": True}, (log(5 / 3) + 1, log(5 / 2) + 1, log(5 / 3) + 1)),
        ({"factors.entropy": True}, (0.5942, 0.6931, 0.3466)),
        ({"factors.discrimination": 1}, (2, 1, 0)),
    ],
)
def test_weightings(changes, expected):
    assert weights(FOUR, changes) == near(dict(zip("球赛队", expected, strict=True)))


def test_discrimination_of_a_shared_term_and_its_power():
    documents = [FOUR[1], FOUR[0], *FOUR[2:]]
    assert weights(documents, {"factors.discrimination": 1})["股"] == near(0.1887)
    assert weights(documents, {"factors.discrimination": 0.5})["股"] == near(sqrt(0.18872))


def test_discrimination_corrects_for_class_size():
    assert weights(["甲 乙", "甲 甲 丙 丙"], {"factors.discrimination": 1})["甲"] == near(0)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("frequency", (2, 1, 2)),
        ("chi_square", (4, 1.3333, 0)),
        ("information_gain", (0.6931, 0.2158, 0)),
        ("mutual_information", (log(2), log(2), 0)),
    ],
)
def test_selection_scores(method, expected):
    space, names, labels = fitted(FOUR, {})
    rows = space.training
    scores = term_scores(method, Vectors(rows.offsets, rows.ids, rows.counts, 5), labels, 2)
    assert [scores[names.index(term)] for term in "球赛队"] == near(expected)


def test_selection_keeps_the_best():
    _, names, _ = fitted(FOUR, {"selection.method": "chi_square", "selection.keep": 2})
    assert sorted(names) == ["市", "球"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"factors.part_of_speech": "content"}, {"美丽": 1, "城市": 1, "举办": 1, "nba": 1}),
        ({"factors.part_of_speech": "nouns_verbs"}, {"美丽": 1, "城市": 1, "举办": 1, "nba": 1}),
        (
            {"factors.tag_weights": {"v": 3, "uj": 0.5, "n": 2}},
            {"美丽": 2, "的": 0.5, "城市": 2, "举办": 3, "了": 1, "nba": 1},
        ),
    ],
)
def test_part_of_speech(changes, expected):
    assert weights(["美丽的城市举办了NBA"], changes) == expected


def test_only_nouns_and_verbs_drops_adjectives():
    assert weights(["巨大 球场"], {"factors.part_of_speech": "content"}) == {"巨大": 1, "球场": 1}
    assert weights(["巨大 球场"], {"factors.part_of_speech": "nouns_verbs"}) == {"球场": 1}


def test_title_and_html_elements():
    blocks = (Role.HEADING, "丙"), (Role.EMPHASIS, "丁"), (Role.MINOR, "戊")
    factors = {"title": 5, "heading": 3, "emphasis": 2, "minor": 0.5}
    found = weights([Document("甲 乙", "甲", blocks)], {"factors": factors})
    assert found == {"甲": 6, "乙": 1, "丙": 3, "丁": 2, "戊": 0.5}


@pytest.mark.parametrize("line", ["一、球队。", "（二）球队", "3. 球队", "球队"])
def test_subheadings_in_plain_text(line):
    found = weights([f"比赛。\n{line}\n股票。"], {"factors.heading": 3})
    assert (found["比赛"], found["球队"], found["股票"]) == (1, 3, 1)


@pytest.mark.parametrize(
    "text", ["比赛。\n3.5 球队。\n股票。", "比赛。\n球队。\n股票。", "比赛。\n球队"]
)
def test_ordinary_lines_are_no_subheadings(text):
    assert weights([text], {"factors.heading": 3})["球队"] == 1


def test_position():
    factors = {"first_paragraph": 2, "last_paragraph": 3, "first_sentence": 5, "last_sentence": 7}
    found = weights(["甲。乙。丙。\r\n\r\n丁。\n戊. 己, 庚"], {"factors": factors})
    assert found == {"甲": 10, "乙": 2, "丙": 14, "丁": 35, "戊": 15, "己": 21, "庚": 21}


def test_sentence_type():
    factors = {"question": 0.5, "exclamation": 0.25, "summary": 4}
    found = weights(["甲？乙！总之，丙。丁。In conclusion, x. Overalls y."], {"factors": factors})
    assert [found[word] for word in "甲乙丙丁xy"] == [0.5, 0.25, 4, 1, 4, 1]


def test_factors_reach_characters_too():
    found = weights(
        [Document("股票", "球队")], {"terms.body": ["words", "characters"], "factors.title": 3}
    )
    assert found == {"球队": 3, "球": 3, "队": 3, "股票": 1, "股": 1, "票": 1}


def test_domain_words_classes_and_synonyms():
    user = UserWords(
        words=(UserWord("云原生"),),
        synonyms=(("央行", "中国人民银行", "PBOC"),),
        classes=(("机构", "央行", "证监会"),),
    )
    text = ["中国人民银行和证监会 央行 pboc 云原生"]
    domain = {"央行": 3, "证监会": 1, "云原生": 1, "[机构]": 4}
    assert weights(text, {}, user) == domain | {"和": 1}
    assert weights(text, {"dictionaries": {"only": True, "words": ["unread"]}}, user) == domain


def test_word_length():
    found = weights(["球 足球 运动员"], {"factors.word_length": 0.5})
    assert found == near({"球": 1, "足球": 1 + log(2) / 2, "运动员": 1 + log(3) / 2})


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        # In 8 words, 甲 stands at 0, 2, 4 and 6, 乙 at 1 and 7, and 丙 at 3.
        ("diameter", (4 * (1 + 6 / 8), 2 * (1 + 6 / 8), 1)),
        ("first_location", (4 * 1.5, 2 * (1.5 - 1 / 8), 1.5 - 3 / 8)),
        # Their deviations are 2/8, 3/8 and 0.
        ("deviation", (4 * 2, 2 * 1.5, 1)),
    ],
)
def test_spread(factor, expected):
    found = weights(["甲 乙 甲 丙 甲 丁 甲 乙", "乙 甲"], {f"factors.{factor}": 1})
    assert [found[word] for word in "甲乙丙"] == near(expected)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("characters", {"股", "票"}),
        ("punctuation", {":"}),
        ("bigrams", {"股票", "票:", ":rising"}),
        ("pairs", {"股票:rising"}),
        ("stems", {"risin"}),
        ("subwords", {"risi", "isin", "sing"}),
        ("tags", {"[tag n]", "[tag none]"}),
    ],
)
def test_views(view, expected):
    found = weights(["股票：Rising"], {"terms.body": ["words", view]})
    assert set(found) == {"股票", "rising"} | expected


def test_each_zone_has_its_own_norm():
    terms = {"lead": ["words"], "tail": ["words"], "edge_words": 1}
    changes = {"terms": terms | {"lead_weight": 2, "tail_weight": 2}, "normalise": True}
    body = dict.fromkeys("甲乙丙丁", 1 / 2 / 3)
    assert weights(["甲 乙 丙 丁"], changes) == near(body | {"lead 甲": 2 / 3, "tail 丁": 2 / 3})
