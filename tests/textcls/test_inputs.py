"""Text and dictionaries that are known to break classifiers, through `TextClassifier`."""

import math

import numpy as np
import pytest

import textcls
from textcls import TextClassifier
from textcls.errors import InputError, ModelFileError
from textcls.model.file import encode_model

WORDS_ONLY = {"terms": {"body": ["words"]}, "models": [{"kind": "bayes"}]}
ALL_VIEWS = WORDS_ONLY | {"terms": {"body": ["words", "characters", "bigrams", "punctuation"]}}
ENTRIES = ["*ST星河", "约翰·史密斯", "Mate 60 Pro", "C++20"]


def fit(texts, config=WORDS_ONLY):
    """Each text is a class."""
    return TextClassifier(config).fit(texts * 5, [*range(len(texts))] * 5)


def terms(classifier, text):
    model = classifier.model_
    return [model.term_names.spell(term) for term in model.terms([text]).ids.tolist()]


def with_dictionary(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return WORDS_ONLY | {"dictionaries": {"words": [str(path)]}}


def wide(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


def test_a_dictionary_entry_is_one_term_in_any_case_or_width(tmp_path):
    classifier = fit(ENTRIES, with_dictionary(tmp_path / "words", "\n".join(ENTRIES)))
    for entry in ENTRIES:
        for spelling in (entry, entry.upper(), entry.lower(), wide(entry)):
            assert terms(classifier, f"据说{spelling}很好") == [entry.lower()]


def test_a_trailing_number_is_a_frequency_unless_tabs_are_used(tmp_path):
    texts = ["iPhone 15", "其他"]
    with pytest.warns(UserWarning, match=r"line 1: .*frequency 15.* tab"):
        assert terms(fit(texts, with_dictionary(tmp_path / "a", "iPhone 15\n")), texts[0]) != [
            "iphone 15"
        ]
    tabbed = fit(texts, with_dictionary(tmp_path / "a", "iPhone 15\t100\n"))
    assert terms(tabbed, texts[0]) == ["iphone 15"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "big5", "utf-16"])
def test_a_dictionary_and_a_config_in_any_encoding(tmp_path, encoding):
    words = "雲端運算平台 100 n\n臺灣股市行情\n機器學習模型 5\n"
    config = '# 這是詞典的設定\n[dictionaries]\nwords = ["自訂詞典.txt"]\n'

    def model(encoding, line_end):
        for name, content in (("自訂詞典.txt", words), ("a.toml", config)):
            (tmp_path / name).write_bytes(content.replace("\n", line_end).encode(encoding))
        return fit(["云端运算平台", "台湾股市行情"], tmp_path / "a.toml")

    clean = model("utf-8", "\n")
    assert terms(clean, "云端运算平台") == ["云端运算平台"]
    assert model(encoding, "\r\n").model_.version == clean.model_.version


def test_c_plus_plus_and_c_sharp_differ():
    text = "招聘C++和C#工程师"
    assert {"c++", "c#"} <= set(terms(fit([text, "C语言"]), text))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("Ｇ２０峰会２０２４年召开", "G20峰会2024年召开"),
        ("股\u200b票", "股票"),
        ("臺灣股市今日大漲", "台湾股市今日大涨"),
        ("e\u0301", "é"),
        ("\ufeff股\u00ad票", "股票"),
    ],
)
def test_other_spellings_give_the_same_scores(typed, clean):
    classifier = fit([clean, "足球比赛"], ALL_VIEWS)
    scores = classifier.predict_proba([typed, clean, ""])
    assert (scores[0] == scores[1]).all() and scores[0, 0] > scores[2, 0]


def test_emoji_and_rare_han_characters():
    text = "加油👨\u200d👩\u200d👧𠮷田夺冠"
    assert {"加油", "𠮷", "田", "夺冠"} <= set(terms(fit([text, "其他"]), text))
    found = terms(fit([text, "其他"], ALL_VIEWS), text)
    assert "𠮷田" in found and not any("\u200d" in term for term in found)


def test_one_character_words_tell_classes_apart():
    frames = ["我的{}", "这只是{}", "看那个{}", "他喜欢{}", "没有{}了", "{}在哪里"]
    texts = [frame.format(word) for frame in frames for word in "猫车"]
    classifier = TextClassifier(preset="fast").fit(texts, ["动物", "交通"] * len(frames))
    assert classifier.predict(["一个猫", "一个车"]).tolist() == ["动物", "交通"]


def test_empty_unknown_and_huge_texts_have_finite_scores(model_file):
    classifier = textcls.load(model_file)
    texts = ["", "　", "！！！", "ᚠᚢᚦ", "央行降准\ud83d", "\0", "的" * 200_000, "a" * 200_000]
    scores = classifier.predict_proba(texts)
    assert np.allclose(scores.sum(axis=1), 1, atol=1e-5)
    assert classifier.predict(texts)[4] == "财经"
    assert classifier.predict([]).shape == (0,)


def test_a_page_scores_as_its_article(model_file):
    classifier = textcls.load(model_file)
    page = "<title>央行降准</title><nav>足球 篮球</nav><p>股市&#19978;涨<script>冠军</script>"
    scores = classifier.predict_proba([{"html": page}, {"title": "央行降准", "text": "股市上涨"}])
    assert np.allclose(scores[0], scores[1])
    with pytest.raises(InputError, match="nested more than"):
        classifier.predict([{"html": "<div>" * 50_000}])


def test_labels_keep_their_spelling_through_a_file(tmp_path):
    labels = [1, "01", 10, "NA", "国际 新闻"]
    texts = ["足球", "股票", "电影", "手机", "外交"]
    TextClassifier(WORDS_ONLY).fit(texts * 5, labels * 5).save(tmp_path / "a")
    assert textcls.load(tmp_path / "a").predict(texts).tolist() == [*map(str, labels)]


@pytest.mark.parametrize(
    ("texts", "labels", "cause"),
    [
        ([], [], "no "),
        (["足球", "篮球"], ["体育", "体育"], "体育"),
        (["足球", None], ["a", "b"], "None"),
        (["足球", b"ball"], ["a", "b"], "bytes"),
        (["足球", "股票", "电影"], ["a", "a", None], "every label is 'a'"),
        (["足球", "股票"], [math.nan, None], "no labelled documents"),
        (["足球", "股票"], [["a", ["b"]], ["c"]], "not a list"),
        (["", "！"] * 3, ["a", "b"] * 3, "term|word|text"),
        ([f"w{n}" for n in range(2001)], range(2001), "2,000"),
    ],
    ids=range(9),
)
def test_training_data_that_cannot_be_used(texts, labels, cause):
    with pytest.raises(InputError, match=cause):
        TextClassifier(preset="fast").fit(texts, labels)


def test_two_documents_are_enough_and_rare_classes_are_named():
    with pytest.warns(UserWarning, match="天气"):
        classifier = TextClassifier().fit(["今天有雨", "国足夺冠"], ["天气", "体育"])
    assert classifier.predict(["今天有雨", "国足夺冠"]).tolist() == ["天气", "体育"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:999] + bytes([data[999] ^ 4]) + data[1000:], "checksum"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format 99"),
        (lambda data: b"", "not a textcls model"),
    ],
)
def test_a_damaged_model_file_is_refused_by_name(model, tmp_path, damage, cause):
    (tmp_path / "news.model").write_bytes(damage(encode_model(model)))
    with pytest.raises(ModelFileError, match=rf"news\.model: .*{cause}"):
        textcls.load(tmp_path / "news.model")
