"""What can't be read in only one way is refused or reported, with its place and the fix."""

import contextlib
import gzip
import random
import re
import warnings

import pytest

from tests.reading import read_documents
from textcls.errors import InputError, TextclsError
from textcls.inputs.labelled import CorpusWarning, Labelling, read_labelled, read_training
from textcls.inputs.options import ReadOptions

GOOD = '{"text": "央行今日宣布降准", "label": "财经"}\n'
REFUSED = [
    ("a.jsonl", "", "a.jsonl has no documents"),
    ("a.csv", "text,label\n", "a.csv has no documents"),
    ("a.jsonl", GOOD + '\n{"text": "a', "line 3: not valid JSON"),
    ("a.jsonl", GOOD * 9000 + "[1]\n", "line 9001: a row must be a JSON object"),
    ("a.jsonl", GOOD + '{"txt": "a"}', 'line 2: the row has no "text", only "txt"'),
    ("a.jsonl", GOOD + '{"text": ["a"]}', 'line 2: "text" must be a string, not a list'),
    ("a.jsonl", GOOD + '{"text": "a", "label": {"a": 2}}', "line 2: a label must be"),
    ("a.jsonl", '{"words": "a"}', 'no text among "words": name it with --text-column'),
    ("a.jsonl", '{"text": "a", "y": 1}', "only 1 row without a label (line 1): name the labels"),
    ("a.jsonl", GOOD.encode() * 99 + b'{"text": "\xff\x81"}', "line 100: not utf-8 text"),
    ("a.json", f"[\n{GOOD},{GOOD}", "line 4: not valid JSON: the file is cut short"),
    ("a.json", '[{"text": "a", "x": ' + "[" * 99_999, "nested too deeply"),
    ("a.jsonl.gz", gzip.compress(GOOD.encode() * 99)[:-9], "gzip file is damaged or cut short"),
    ("a.csv", "label,text\nx,a\ny,b, c\n", "line 3: the row has 3 cells, not 2"),
    ("a.csv", "label,text\nx,a\nbroken off\n", "line 3: the row has 1 cell, not 2"),
    ("a.csv", 'label,text\nx,"a\ny,b\n', "line 2: a quote is not closed"),
    ("a.csv", "text,y\na,1\n", 'no label among "text", "y": name it with --label-column'),
    ("a.csv", "content,review,label\na,b,c\n", "could each be the text: choose with --text-column"),
    ("a.csv", "text,class,category\na,b,c\n", "could each be the label"),
    ("a.csv", "text,label,label\na,b,c\n", '"label", "label" could each be the label'),
    ("a.csv", "标题,详情,类别\n降准,央行今日宣布下调准备金率,财经\n", '"详情" may be the text'),
    ("a.tsv", "1\tx\tsome text\n2\ty\tmore text\n", "--columns id,label,text"),
    ("a.tsv", "".join(f"{n}\ttext number {n}\n" for n in range(50)), "can't tell the columns"),
    ("a.tsv", "y\tx\n" + "".join(f"{n % 2}\tsome text {n}\n" for n in range(50)), "can't tell"),
    ("a.txt", "one text\nanother\n", "found neither a header nor labels"),
    ("a.xlsx", b"PK\x03\x04 cut", "not a workbook"),
    ("a.html", "<!DOCTYPE html><p>a", "is an HTML page"),
    ("a.html", "<!-- saved -->\n<p>a", "is an HTML page"),
    ("a.parquet", b"PAR1\x15\x04\x15\x90\x00\x00\x00\x01\xff" * 50, "not Parquet that can be read"),
    ("a.orc", b"ORC\n\x15\x04\x15\x90\x00\x00\x00\x01\xff" * 50, "not a text file"),
    ("a.avro", b"Obj\x01\x04\x14avro.codec", "in Avro format"),
    ("a.csv", "text,label\n" + "".join(f"a,{n}\n" for n in range(2001)), "the limit is 2,000"),
]


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusals_name_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as refusal:
        read_labelled(saved(tmp_path, name, content))
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text_column": "body"}, 'no column "body" (--text-column) among "text", "label"'),
        ({"copy_columns": "url"}, 'no column "url"'),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"encoding": "ascii"}, "line 2: not ascii text"),
        ({"delimiter": "::"}, "one character"),
    ],
)
def test_wrong_options(tmp_path, options, cause):
    with pytest.raises(TextclsError, match=re.escape(cause)):
        read_labelled(saved(tmp_path, "a.csv", "text,label\n字,b\n"), ReadOptions(**options))


def test_a_missing_file_and_a_folder_of_splits(tmp_path):
    with pytest.raises(InputError, match=r"can't read .*absent: No such file"):
        read_labelled(tmp_path / "absent")
    (tmp_path / "train" / "sport").mkdir(parents=True)
    with pytest.raises(InputError, match="sport is a folder inside a class"):
        read_labelled(tmp_path)


def test_rows_before_a_bad_one_are_delivered(tmp_path):
    documents = read_documents(saved(tmp_path, "a.jsonl", GOOD * 2 + "oops\n"))
    assert next(documents).label == next(documents).label == "财经"
    with pytest.raises(InputError, match="line 3"):
        next(documents)


@pytest.mark.parametrize(
    ("name", "content", "kept", "report"),
    [
        ("a.csv", 'text,label\n"a\nb",x\nc, \nd\n', "x", "2 rows without a label (lines 4, 5)"),
        ("a.csv", "text,label\na,x\n ,y\n", "x", "left out 1 row without any text (line 3)"),
        ("a.csv", "text,label\na,x\nb,y\nc,x|y\n", "xy", "1 row with several labels"),
        ("a.csv", "text,label\na,x\nb,\"['y', 'z']\"\n", "x", "several labels"),
        ("a.txt", "__label__x a\n__label__x __label__y b\n", "x", "model takes (line 2)"),
        ("a.json", '[{"text":"a","label":["x"]},\n{"text":"b","label":[1,2]}]', "x", "(line 2)"),
        ("a.csv", "text,label\na,x\nb,x\na,y\n", "xxy", 'different labels (lines 2, 4: "x", "y")'),
        ("a.csv", "text,label\na,x\nb,X\n", "xX", '"x", "X" are separate classes'),
    ],
)
def test_reports(tmp_path, name, content, kept, report):
    with pytest.warns(CorpusWarning, match=re.escape(report)) as reports:
        documents = read_labelled(saved(tmp_path, name, content), None, Labelling(False))
    assert len(reports) == 1
    assert "".join(document.label for document in documents) == kept


@pytest.mark.filterwarnings("error")
def test_a_separator_in_a_class_name_is_not_a_list(tmp_path):
    path = saved(tmp_path, "a.csv", "text,label\na,Sci/Tech\nb,Tech\nc,国际 新闻\n")
    assert [each.label for each in read_labelled(path)] == ["Sci/Tech", "Tech", "国际 新闻"]


@pytest.mark.slow
def test_no_damage_gives_a_traceback(tmp_path):
    rng = random.Random(0)
    samples = [row[:2] for row in REFUSED if isinstance(row[1], str) and 0 < len(row[1]) < 200]
    noise = [b'"', b"\t", b",", b"\n", b"\r", b"\0", b"\xff", b"[", b"{}", b"__label__", b"text"]
    read = 0
    for _ in range(1500):
        name, content = rng.choice(samples)
        data = bytearray(content.encode())
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(data) + 1)
            data[place : place + rng.choice([0, 1, 9])] = rng.choice([b"", *noise])
        path = saved(tmp_path, rng.choice([name, "a"]), bytes(data))
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            read += bool(list(read_documents(path)))
            read_labelled(path)
    assert 100 < read < 1400


@pytest.mark.filterwarnings("error")
def test_training_gets_the_rows_without_a_label_and_no_warning_of_them(tmp_path):
    labelled, unlabelled = read_training(saved(tmp_path, "a.csv", "text,label\na,x\nb,\nc,y\n"))
    assert [[each.text for each in part] for part in (labelled, unlabelled)] == [["a", "c"], ["b"]]
    with pytest.raises(InputError, match="only 1 row without a label"):
        read_training(saved(tmp_path, "a.csv", "text,label\na,\n"))


def test_several_files_are_read_in_order_and_reports_name_each(tmp_path):
    paths = [saved(tmp_path, "b.csv", "text,label\nb,x\n,y\n"), saved(tmp_path, "a.jsonl", GOOD)]
    with pytest.warns(CorpusWarning, match=r"without any text \(\S+b.csv, line 3\)"):
        assert [each.label for each in read_labelled(paths)] == ["x", "财经"]
