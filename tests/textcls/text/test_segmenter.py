import random
import re

import jieba
import pytest

from tests.corpora import SHARED, sample_rows, shared_rows
from textcls.errors import InputError
from textcls.text.dictionary import UserWord, UserWords, lexicon_with, standard_lexicon
from textcls.text.normaliser import standard_normaliser
from textcls.text.segmenter import cut

HAN_RUN = re.compile("[\u4e00-\u9fd5]+")
CORPORA = {path.parent.name for path in SHARED.glob("*/test.jsonl.gz")}
ENGLISH = {"goemotions", "newsgroups20", "reuters90"}


def words(text, *entries):
    return cut(standard_normaliser(), lexicon_with(UserWords(entries)), [text])[0]


@pytest.fixture(scope="module")
def oracle():
    tokenizer = jieba.Tokenizer()
    return lambda run: tokenizer.lcut(run, HMM=False)


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["sample", *sorted(CORPORA - ENGLISH)])
def test_han_runs_are_cut_as_jieba_cuts_them(corpus, oracle):
    rows = sample_rows("train") if corpus == "sample" else shared_rows(corpus, "test")
    text = " ".join(standard_normaliser().strings([row["text"][:300] for row in rows]))
    runs = HAN_RUN.findall(text)[:20_000]
    assert len(runs) > 1_000
    assert cut(standard_normaliser(), standard_lexicon(), runs) == [oracle(run) for run in runs]


@pytest.mark.parametrize("run", ["哈" * 7, "中华人民共和国中央人民政府", "好好学习天天向上", "龘"])
def test_ties_and_long_words_inside_a_sentence(run, oracle):
    assert words(f"x，{run}。y") == ["x", *oracle(run), "y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A股大涨", ["a股", "大", "涨"]),
        ("买T恤衫", ["买", "t恤衫"]),
        ("扩大SUV产量", ["扩大", "suv", "产量"]),
        ("NBA股票", ["nba", "股票"]),
        ("Don't stop, G20!", ["don", "t", "stop", "g20"]),
        ("！！！", []),
    ],
)
def test_mixed_text(text, expected):
    assert words(text) == expected


def test_text_without_han_is_cut_alike_alone_and_beside_han():
    entries = "c++", "c++ 20", "+ 2", "at&t", "new york", "york city", ".net", "*st"
    pieces = [*entries, *"c+ .2*&\n", "new", "york", "city", "é", "\u0301", "😀", "x" * 300]
    chance, lexicon = random.Random(0), lexicon_with(UserWords(tuple(map(UserWord, entries))))
    texts = ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(3000)]
    alone = cut(standard_normaliser(), lexicon, texts)
    assert alone == cut(standard_normaliser(), lexicon, [*texts, "汉"])[:-1]
    assert {word for each in alone for word in each} >= {*entries}


def test_user_words_join_and_a_frequency_of_zero_removes():
    assert words("云原生和中华人民共和国") == ["云", "原生", "和", "中华人民共和国"]
    entries = UserWord("云原生"), UserWord("中华人民共和国", 0)
    assert words("云原生和中华人民共和国", *entries) == ["云原生", "和", "中华", "人民共和国"]


def test_a_word_that_is_too_long_is_refused():
    with pytest.raises(InputError, match="1 to 64"):
        words("", UserWord("长" * 65))
