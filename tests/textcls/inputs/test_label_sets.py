"""Several labels a row, as annotation tools write them. The texts are model-written."""

import json

import pandas as pd
import pytest

from textcls.errors import InputError
from textcls.inputs.labelled import CorpusWarning, Labelling, read_corpus, read_labelled
from textcls.inputs.options import ReadOptions
from textcls.inputs.rule_tables import read_rules
from textcls.model.rules import Rule

TEXTS = ["女排取胜", "股市大涨", "球队上市", "多云转晴", "尚未标注"]
SETS = [["体育"], ["财经"], ["体育", "财经"], [], None]
TRUTHS = ["体育", "财经", ("体育", "财经"), ()]
FLAGS = pd.DataFrame(
    {"id": [0, 1, 2, 3, 4], "text": TEXTS, "体育": [1, 0, 1, 0, None], "财经": [0, 1, 1, 0, None]}
)


def lines(make):
    return "".join(json.dumps(make(t, s)) + "\n" for t, s in zip(TEXTS, SETS, strict=True))


def table(spell):
    cells = [None if s is None else spell(s) if s else "[]" for s in SETS]
    return pd.DataFrame({"text": TEXTS, "label": cells}).to_csv(index=False)


def studio(text, labels):
    result = [{"type": "choices", "value": {"choices": labels}}] if labels else []
    done = [] if labels is None else [{"result": result}, {"was_cancelled": True, "result": []}]
    return {"id": 1, "data": {"text": text}, "annotations": done}


FILES = {
    "doccano.jsonl": lines(lambda t, s: {"text": t, "label": s}),
    "spacy.jsonl": lines(
        lambda t, s: {"text": t, "cats": {} if s is None else {c: int(c in s) for c in SETS[2]}}
    ),
    "studio.json": json.dumps(list(map(studio, TEXTS, SETS, strict=True))),
    "python.csv": table(repr),
    "flags.csv": FLAGS.to_csv(index=False),
    "flags.jsonl": FLAGS.to_json(orient="records", lines=True),
    **{f"{n}.csv": table(mark.join) for n, mark in enumerate(["|", "#", ", ", "；", "、", "\n"])},
}


@pytest.fixture
def saved(tmp_path):
    def saved(name, content, encoding="utf-8"):
        (tmp_path / name).write_text(content, encoding)
        return tmp_path / name

    return saved


def labels_of(saved, cells, options=None, **labelling):
    frame = pd.DataFrame({"text": [f"文本{n}" for n in range(len(cells))], "label": cells})
    rows = read_labelled(saved("a.csv", frame.to_csv()), options, Labelling(**labelling))
    return [row.label for row in rows]


@pytest.mark.parametrize("name", FILES)
def test_every_way_to_write_them_reads_alike(saved, name):
    rows = read_corpus(saved(name, FILES[name]), uses_unlabelled=True)
    assert rows.multi_label and [row.label for row in rows.labelled] == TRUTHS
    assert [row.text for row in rows.unlabelled] == TEXTS[-1:]


def test_flags_in_parquet_and_in_a_workbook(tmp_path):
    FLAGS[:4].astype({"体育": bool, "财经": bool}).to_parquet(tmp_path / "a.parquet")
    FLAGS[:4].to_excel(tmp_path / "a.xlsx", index=False)
    for name in "a.parquet", "a.xlsx":
        assert [row.label for row in read_labelled(tmp_path / name)] == TRUTHS


@pytest.mark.parametrize("cell", ["n/a", "#REF!", "１", "2"])
def test_a_stray_cell_does_not_cost_a_flag_column_its_label(saved, cell):
    rows = [f"text {n},{n % 2},1,0" for n in range(8)]
    path = saved("a.csv", "\n".join(["text,a,b,c", *rows, f"last,{cell},1,0"]))
    with pytest.raises(InputError, match='line 10: "a" is read as a label'):
        read_labelled(path)


def test_flags_can_be_listed_and_must_stay_flags(saved):
    path = saved("a.csv", "text,a,b,paid\nx,1,0,1\ny,1,1,0\nz,0,2,0\n")
    with pytest.raises(InputError, match=r'line 4: "b" is read as a label .* holds "2"'):
        read_labelled(path, ReadOptions(flag_columns="a,b"))
    with pytest.raises(InputError, match='no column "c"'):
        read_labelled(path, ReadOptions(flag_columns="a,c"))
    beside_a_label = saved("b.csv", "text,label,top,paid\nx,1,0,1\ny,0,1,1\n")
    assert [row.label for row in read_labelled(beside_a_label)] == ["1", "0"]


def test_a_mark_inside_a_name_joins_nothing(saved):
    names = ["Arts, Culture", "C#", "男装/上衣", "女装/上衣", "男装/裤子", "女装/裤子"]
    assert labels_of(saved, names) == names
    assert labels_of(saved, ["a", "b", "a/b"], hierarchy="/") == ["a", "b", "a/b"]
    assert labels_of(saved, ["a", "b", "a|b"], known={"a|b"}) == ["a", "b", "a|b"]
    assert labels_of(saved, ["a", "b", "a|b"], ReadOptions(label_separator="none"))[2] == "a|b"


def test_a_label_that_never_stands_alone_is_found(saved):
    assert labels_of(saved, ["a", "b", "a|b", "a|b", "b|c"])[4] == ("b", "c")
    assert labels_of(saved, ["a|b", "c|d"], multi_label=True) == [("a", "b"), ("c", "d")]
    assert labels_of(saved, ["a b", "c"], ReadOptions(label_separator=" ")) == [("a", "b"), "c"]


def test_two_rows_in_a_hundred_make_a_corpus_multi_label(saved):
    assert labels_of(saved, ["a"] * 48 + ["b", "a|b"])[-1] == ("a", "b")
    with pytest.warns(CorpusWarning, match="1 row with several labels"):
        assert len(labels_of(saved, ["a"] * 49 + ["b", "a|b"])) == 50


def test_a_path_listed_with_its_parent_is_one_label(saved):
    assert labels_of(saved, ["['a', 'a/b']", "['c']"], hierarchy="/") == ["a/b", "c"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030", "utf-16"])
def test_rules_as_a_spreadsheet_saves_them(saved, encoding):
    text = "Label;Keyword;Action;备注\r\n体育; 世界杯 ;;常见\r\n财经;110;Forbid;电话\r\n;;;\r\n"
    expected = [Rule("世界杯", "体育"), Rule("110", "财经", forbids=True)]
    assert read_rules(saved("rules.csv", text, encoding)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("世界杯,体育\n股市,财经\n", 'header with "keyword" and "label"'),
        ("keyword,label\n世界杯,\n", "line 2: a rule needs a keyword and a label"),
        ("keyword,label,action\na,b,ban\n", 'line 2: the action "ban"'),
        ("keyword,label,kind\na,b,forbid\n", 'call the column "kind" "action"'),
        ("keyword,label\n", "no rules"),
    ],
)
def test_rules_that_cannot_be_used(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_rules(saved("rules.csv", content))
