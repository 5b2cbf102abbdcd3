import pytest

from tests.corpora import sample_model
from textcls.documents import Document
from textcls.errors import InputError
from textcls.explain.explanations import explain
from textcls.labels.building import LabelSettings, label_messages
from textcls.model.file import decode_model, encode_model
from textcls.model.rules import Rule
from textcls.training.policies import adjust

SPORT = "主队在加时赛中进球，赢得联赛冠军"


def ruled(name, *rules):
    model = sample_model(name)
    return decode_model(encode_model(adjust(model, model.config, [Rule.of(*r) for r in rules])))


def messages(model, *texts):
    documents = [Document(text) if isinstance(text, str) else text for text in texts]
    return label_messages(model, documents, model.classify(documents), LabelSettings())


@pytest.mark.parametrize(
    ("keyword", "text", "matches"),
    [
        *[("臺灣", "在台湾", True), ("BET", "ｂｅｔ now", True), ("bet", "去bet吧", True)],
        *[("bet", "better", False), ("bet", "alphabet", False), ("bet", "bet365", False)],
        *[("c++", "c++20", True), ("赌 场", "赌\n  场", True), ("赌场", "赌\u200b场", True)],
        *[("カジノ", "はカジノへ", True), ("赌场", Document("场", "赌"), False)],
        ("赌场", Document("", "赌场"), True),
    ],
)
def test_what_a_keyword_matches(keyword, text, matches):
    [message] = messages(ruled("full", (keyword, "财经")), text)
    assert message.rule == (keyword if matches else None)


def test_a_rule_beats_the_model_and_abstention_and_forbid_beats_force():
    model = ruled("full", ("加时", "财经"), ("Ставка", "财经"), ("加时赛中", "财经", "forbid"))
    forced, foreign, forbidden, free = messages(model, "加时进球夺冠", "ставка дня", SPORT, "进球")
    assert (forced.label, forced.rule, foreign.label, foreign.reason) == (
        "财经",
        "加时",
        "财经",
        None,
    )
    assert forced.confidence < 0.5 and explain(model, ["加时进球夺冠"])[0].rule == "加时"
    assert (forbidden.label, forbidden.rule) == (free.label, free.rule) == ("体育", None)


def test_a_forbidden_label_gives_way_to_the_next_or_to_none():
    [second] = messages(ruled("full", ("进球", "体育", "forbid")), SPORT)
    assert second.label not in ("体育", None) and second.rule == "进球"
    [none] = messages(ruled("tree", ("进球", "A", "forbid"), ("冠军", "B", "forbid")), SPORT)
    assert (none.label, none.reason) == (None, "forbidden")


def test_rules_add_and_remove_single_tags():
    [added] = messages(ruled("tagged", ("冠军", "财经")), SPORT)
    assert [(s.label, s.rule) for s in added.labels] == [("体育", None), ("财经", "冠军")]
    [removed] = messages(ruled("tagged tree", ("冠军", "A/体育", "forbid")), SPORT)
    assert (removed.labels, removed.label, removed.rule) == ([], None, "冠军")
    [foreign] = messages(ruled("tagged", ("дня", "财经")), "ставка дня")
    assert [score.label for score in foreign.labels] == ["财经"]


@pytest.mark.slow
def test_a_hundred_thousand_rules():
    words = [f"第{n}号" for n in range(100_000)]
    model = ruled("full", *((word, "财经") for word in words))
    assert [m.rule for m in messages(model, *(SPORT + word for word in words[::997]))] == words[
        ::997
    ]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (("a", "体肓"), 'name "体肓"'),
        (("\u200b", "体育"), "has 0"),
        (("长" * 65, "体育"), "has 65"),
    ],
)
def test_rules_that_cannot_be_used(rule, cause):
    with pytest.raises(InputError, match=cause):
        ruled("full", rule)
