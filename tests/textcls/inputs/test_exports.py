"""Model-written texts, as pandas, databases, log shippers and annotation tools save them."""

import json
from compression import zstd

import pandas as pd
import pytest

from tests.reading import read_documents
from textcls.documents import Document
from textcls.errors import InputError
from textcls.inputs.formats import read_batches
from textcls.inputs.labelled import CorpusWarning, Labelling, read_labelled
from textcls.inputs.options import ReadOptions

ROWS = [
    ("体育", "女排直落三局取胜"),
    ("财经", "两市成交额再创新高"),
    ("体育", "短跑名将打破纪录"),
    ("财经", "多家银行调整存款利率"),
]
NAMED, BARE = pd.DataFrame(ROWS, columns=["label", "text"]), pd.DataFrame(ROWS)
RECORDS = [{"id": f"n{n}", "label": label, "text": text} for n, (label, text) in enumerate(ROWS)]


def lines(template):
    return "".join(template.format(*row) + "\n" for row in ROWS)


def wrapped(wrap):
    return "".join(json.dumps(wrap(record)) + "\n" for record in RECORDS)


@pytest.fixture
def saved(tmp_path):
    def saved(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved


def pairs(documents):
    return [(each.label, each.text) for each in documents]


ORIENTS = ("columns", "index", "split", "table", "records")
FILES = {
    "numbered.csv": BARE.to_csv(index=False),
    "numbered-with-index.csv": BARE.to_csv(),
    "numbered-with-index.txt": BARE.to_csv(sep=";"),
    "numbered.tsv": BARE.to_csv(sep="\t"),
    **{f"{orient}.json": NAMED.to_json(orient=orient) for orient in ORIENTS},
    "indented.json": NAMED.to_json(indent=2),
    "lists.json": json.dumps(NAMED.to_dict("list")),
    "under-a-key.json": json.dumps({"items": RECORDS}),
    "logstash.jsonl": wrapped(lambda record: {"host": "a", "message": json.dumps(record)}),
    "docker.jsonl": wrapped(lambda record: {"log": json.dumps(record) + "\n", "stream": "stdout"}),
    "elasticsearch.jsonl": wrapped(lambda record: {"_index": "a", "_source": record}),
    "twice.txt": wrapped(json.dumps),
    "in-a-cell.csv": pd.DataFrame({"message": map(json.dumps, RECORDS)}).to_csv(),
    "commas.txt": lines("{},{}"),
    "bars.txt": lines("{1}|{0}"),
    "hive.txt": lines("{}\x01{}"),
    "text_a.tsv": "label\ttext_a\n" + lines("{}\t{}"),
    "titled.tsv": "一月标注\n\n" + lines("{}\t{}"),
    "python-lists.csv": "label,text\n" + lines("['{}'],{}"),
    "bare-lists.csv": "label,text\n" + lines("[{}],{}"),
    "postgres-arrays.csv": "label,text\n" + lines("{{{}}},{}"),
    "invisible.csv": "label,text\n" + lines("{},{}").replace("体育", "体育\u200b", 1),
    "spacy.jsonl": wrapped(lambda r: {"text": r["text"], "cats": {"x": 0, r["label"]: 1.0}}),
    "choices.jsonl": wrapped(lambda r: r | {"label": {"choices": [r["label"]]}}),
    "fasttext-commas.txt": lines("__label__{},{}"),
    "a.jsonl.zst": zstd.compress(wrapped(dict).encode()),
    "two-frames.csv.zst": zstd.compress(b"label,text\n") + zstd.compress(lines("{},{}").encode()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_each_export_gives_the_same_rows(saved, name):
    path = saved(name, FILES[name])
    assert pairs(read_labelled(path)) == ROWS
    if name != "spacy.jsonl":  # "cats" is too vague a name to pass for a truth.
        assert pairs(read_documents(path)) == ROWS


@pytest.mark.parametrize(
    ("name", "columns"),
    [("numbered-with-index.csv", "id,label,text"), ("text_a.tsv", "label,text")],
)
def test_listed_columns_replace_a_header(saved, name, columns):
    content = FILES[name].replace("text_a", "Text")
    assert pairs(read_documents(saved(name, content), ReadOptions(columns=columns))) == ROWS


def test_an_index_or_an_id_is_no_truth(saved):
    texts = [text for _, text in ROWS]
    path = saved("a.csv", pd.Series(texts).to_csv())
    assert list(read_documents(path)) == list(map(Document, texts))
    path = saved("a.tsv", f"n1\t{texts[0]}\nn2\t{texts[1]}\n")
    assert list(read_documents(path)) == [Document(texts[0], id="n1"), Document(texts[1], id="n2")]


@pytest.mark.parametrize("title", ["", "一月标注\n"])
def test_an_unknown_header_is_refused_at_its_line(saved, title):
    path = saved("a.tsv", f"{title}频道\t稿件\n" + lines("{}\t{}"))
    with pytest.raises(InputError, match=f"line {1 + bool(title)}: .*--text-column and --label"):
        read_labelled(path)
    assert pairs(read_labelled(path, ReadOptions(text_column="稿件", label_column="频道"))) == ROWS


def test_options_reach_into_json_in_a_string(saved):
    path = saved("a.jsonl", FILES["docker.jsonl"])
    with pytest.raises(InputError, match=r'"log" holds JSON.*--text-column log\.text'):
        list(read_documents(path, ReadOptions(text_column="log")))
    first = next(read_documents(path, ReadOptions(text_column="log.text", id_column="log.id")))
    assert first == Document(ROWS[0][1], id="n0")


def test_texts_that_only_look_like_structure_stay_text(saved):
    texts = ['{"text": "a"}', "b", '{"message": "c"}']
    for some in (texts, texts[2:]):
        path = saved("a.jsonl", "\n".join(json.dumps({"text": text}) for text in some))
        assert [each.text for each in read_documents(path)] == some
    prose = ["好,下次再来", "好,很满意", "太慢了,差评", "好,推荐", "一般"]
    assert [each.text for each in read_documents(saved("a.txt", "\n".join(prose)))] == prose
    path = saved("a.txt", "__label__a,b one\n__label__c two\n")
    assert pairs(read_documents(path)) == [("a,b", "one"), ("c", "two")]


CHOICES = json.dumps({"choices": ["体育", "财经"]}).replace('"', '""')


@pytest.mark.parametrize(
    ("name", "last"),
    [
        *[("a.csv", f'"{cell}",球队上市') for cell in ("体育#财经", "[体育, 财经]", CHOICES)],
        *[("a.csv", f'"{cell}",球队上市') for cell in ("['体育' '财经']", "{体育,财经}")],
        *[("a.txt", f"__label__体育{glue}__label__财经 球队上市") for glue in ("", ",")],
    ],
)
def test_a_row_with_several_labels(saved, name, last):
    above = "label,text\n" + lines("{},{}") if name == "a.csv" else "\n" + lines("__label__{} {}")
    path = saved(name, above + last)
    assert pairs(read_labelled(path)) == [*ROWS, (("体育", "财经"), "球队上市")]
    with pytest.warns(CorpusWarning, match=r"1 row with several labels.*\(line 6\)"):
        assert pairs(read_labelled(path, None, Labelling(multi_label=False))) == ROWS


def test_the_nulls_of_databases(saved):
    path = saved("a.tsv", "id\tlabel\ttext\n\\N\t\\N\ta\n2\tNULL\tb\n3\tNA\t\\N\n")
    with pytest.warns(UserWarning, match='"NULL" is read as no label'):
        found = list(read_documents(path))
    assert found == [Document("a"), Document("b", id="2"), Document(id="3", label="NA")]


def test_quoted_line_breaks_in_fasttext_lines(saved):
    content = '__label__a\t"one\n""two"""\n__label__b "open\n__label__c "x"\n"3\n4"\t__label__d\n'
    found = pairs(read_documents(saved("a.txt", content)))
    assert found == [("a", 'one\n"two"'), ("b", '"open'), ("c", '"x"'), ("d", "3\n4")]


def test_quotes_escaped_as_spark_does(saved):
    path = saved("a.csv", 'label,text\na,"say \\"hi\\", C:\\\\"\n')
    assert pairs(read_documents(path)) == [("a", 'say "hi", C:\\')]
    path = saved("a.csv", 'label,text\na,"C:\\"\n')
    assert pairs(read_documents(path)) == [("a", "C:\\")]


def test_too_little_text_to_tell_big5_from_gbk(saved):
    path = saved("a.txt", "奪冠\n賽\n".encode("big5"))
    with pytest.warns(UserWarning, match="--encoding"):
        list(read_documents(path))
    assert next(read_documents(path, ReadOptions(encoding="big5"))).text == "奪冠"


@pytest.mark.parametrize(
    ("name", "content", "bad_lines"),
    [
        ("a.jsonl", b'{"text":"a"}\n{"te\n{"text":"\xff"}\n[1]\n{"text":"b"}\n', [2, 3, 4]),
        ("a.json", b'[{"text":"a"},\n{"text":{}},\n{"text":"b"}]', [2]),
        ("a.csv", b'id,text\n1,a\n2,x,y\n3,"x"y\n4,\xff\n5,b\n', [3, 4, 5]),
        ("a.txt", b"a\n\xff\nb\n", [2]),
        ("a.txt", b"__label__x a\n__label__x \xff\n__label__x b\n", [2]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_a_bad_row_spoils_no_other(saved, name, content, bad_lines, encoding):
    path, options = saved(name, content), ReadOptions(encoding=encoding)
    batches = list(read_batches(path, options, skips_bad_rows=True))
    assert [each.text for batch in batches for each in batch.documents] == ["a", "b"]
    places = [str(batch.bad_row.problem).split(": ")[0] for batch in batches if batch.bad_row]
    assert places == [f"{path}, line {line}" for line in bad_lines]
    with pytest.raises(InputError, match=f"line {bad_lines[0]}:"):
        list(read_batches(path, options))
