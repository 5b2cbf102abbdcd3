from itertools import pairwise

import pytest

from tests.corpora import as_documents, sample_rows
from textcls.config import Config, Neighbours, changed
from textcls.documents import Document
from textcls.explain.explanations import base_predictions, explain, top_terms
from textcls.explain.keywords import choose_keywords
from textcls.explain.term_effects import supporting_terms, term_effects
from textcls.training import train

TEXT = "球队在联赛中夺冠，主教练称赞球员，股价"


@pytest.fixture(scope="module", params=[Config(), Config(models=(Neighbours(),))])
def model(request):
    return train(as_documents(sample_rows("train")), config=request.param)


def test_terms_for_and_against(model):
    (found,) = explain(model, [TEXT], top=4)
    assert found.label == found.top_labels[0][0] == "体育"
    assert found.supporting[0][0] in ("球队", "联赛", "球员", "主教练", "夺冠")
    assert "股价" in dict(found.opposing)
    predictions = model.classify([TEXT, ""], keep_terms=True)
    names = [name for name, _ in found.supporting[:2]]
    assert supporting_terms(model, predictions, model.idf, 2) == [names, []]


def test_characters_and_bigrams_are_credited_to_their_words():
    config = changed(Config(), {"terms.body": ["words", "characters"]})
    model = train(as_documents(sample_rows("train")), config=config)
    (found,) = explain(model, ["冰球馆 锦标赛 股份制"])
    assert {word for word, _ in found.supporting} == {"冰球馆", "锦标赛"}
    assert [word for word, _ in found.opposing] == ["股份制"]


def test_top_terms_and_base_models(model):
    assert {"比赛", "球队", "联赛", "球员", "选手"} & dict(top_terms(model, 20)["体育"]).keys()
    for best in base_predictions(model, [TEXT]).values():
        assert model.labels[best[0]] == "体育"


def test_keywords_favour_the_title_and_skip_function_words(model):
    (found, empty) = explain(model, [Document("但是我们的望远镜和显微镜", "显微镜"), ""])
    assert [word for word, _ in found.keywords] == ["显微镜", "望远镜"]
    assert empty.keywords == empty.supporting == []


def test_keyword_rules():
    covered = [("银行", 3.0), ("人民银行", 2.0)]
    assert choose_keywords(covered, 5) == covered[1:]
    assert len(choose_keywords([("银行", 5.0), ("人民银行", 2.0)], 5)) == 2
    words = ["甲甲", "乙乙", "丙丙", "丁丁", "戊戊戊", "己己己", "庚庚庚"]
    chosen = choose_keywords([(word, 9.0 - rank) for rank, word in enumerate(words)], 5)
    assert [word for word, _ in chosen] == ["甲甲", "乙乙", "丙丙", "戊戊戊", "己己己"]


def test_a_document_is_explained_alike_alone_and_in_a_batch(model):
    texts = ["", TEXT, "。", f"{TEXT}，{TEXT}，球队", "银行下调利率，股价上涨"]
    for text, found in zip(texts, explain(model, texts, top=50), strict=True):
        (alone,) = explain(model, [text], top=50)
        for part in ("supporting", "opposing", "keywords"):
            weighted = getattr(found, part)
            assert len(dict(weighted)) == len(weighted)
            assert dict(weighted) == pytest.approx(dict(getattr(alone, part)), abs=1e-4)
    assert explain(model, []) == []


def test_supporting_terms_repeat_no_name_and_come_strongest_first():
    views = {"terms.body": ["words", "characters", "bigrams"], "terms.lead": ["words"]}
    model = train(as_documents(sample_rows("train")), config=changed(Config(), views))
    texts = [row["text"] for row in sample_rows("test")] + ["球", ""]
    found = model.classify(texts, keep_terms=True)
    rows, expected = found.terms, []
    effects = term_effects(model, rows, found, found.best, model.idf)
    for start, end in pairwise(rows.offsets):
        ranked = sorted(range(start, end), key=lambda entry: -effects[entry])[:8]
        names = [model.term_names.spell(rows.ids[entry]) for entry in ranked if effects[entry] > 0]
        expected.append([*dict.fromkeys(names)][:3])
    assert supporting_terms(model, found, model.idf, 3) == expected
    assert [len(names) for names in expected[-3:]] == [3, 1, 0]
