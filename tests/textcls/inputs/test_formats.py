"""However a corpus was saved, it reads the same."""

import bz2
import csv
import gzip
import io
import json
import lzma

import openpyxl
import pytest

from tests.reading import read_documents
from textcls.documents import Document, Role
from textcls.files import read_text
from textcls.inputs.formats import read_messages
from textcls.inputs.labelled import read_labelled
from textcls.inputs.options import ReadOptions

ROWS = [
    ("財經", "央行今日宣布下調存款準備金率, 釋放資金; 股市上漲"),
    ("體育", '"國足"在決賽中擊敗對手，奪得冠軍'),
    ("01", 'A "new" phone ships today'),
    ("財經", "兩市今日大漲，成交額突破萬億元"),
    ("NA", "湖人隊主場戰勝勇士，詹姆斯得到三十分"),
    ("01", "A faster chip for laptops was shown"),
]
RECORDS = [{"label": label, "text": text} for label, text in ROWS]
HEADER = ("label", "text")


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def lines(template):
    return "".join(template.format(label=label, text=text) + "\n" for label, text in ROWS)


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


FILES = {
    "a.jsonl": json_lines(RECORDS),
    "escaped.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "names.jsonl": json_lines({"Content": text, "類別": label} for label, text in ROWS),
    "misnamed.csv": json_lines(RECORDS),
    "array.json": json.dumps(RECORDS, ensure_ascii=False),
    "indented.json": json.dumps(RECORDS, ensure_ascii=False, indent=2),
    "jq.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "a.csv": table([HEADER, *ROWS]),
    "no-extension": table([HEADER, *ROWS]),
    "pandas.csv": table([("", *HEADER), *((n, *row) for n, row in enumerate(ROWS))]),
    "names.CSV": table([(" 類別", "REVIEW "), *ROWS], quoting=csv.QUOTE_ALL),
    "semicolons.csv": table([HEADER, *ROWS], delimiter=";"),
    "hint.csv": "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
    "titled.csv": table([("News, 2026", ""), (), HEADER, *ROWS[:2], ("", ""), *ROWS[2:], ()]),
    "joined.csv": table([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "headless.csv": table(ROWS),
    "quoted.tsv": table([HEADER, *ROWS], delimiter="\t"),
    "unquoted.tsv": "label\ttext\n" + lines("{label}\t{text}"),
    "label-first.txt": lines("{label}\t{text}"),
    "label-last.txt": lines("{text}\t{label}"),
    "fasttext.txt": lines("__label__{label} {text}"),
    "fasttext-comma.train": lines("__label__{label} , {text}"),
    "fasttext-last.txt": lines("{text}\t__label__{label}"),
}
SAVINGS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk": lambda text: text.replace("\n", "\r\n").encode("gbk"),
    "big5": lambda text: text.encode("big5"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "gzip": lambda text: gzip.compress(text.encode("gbk")),
}


def pairs(path, **options):
    return [(each.label, each.text) for each in read_labelled(path, ReadOptions(**options))]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_documents(tmp_path / name, ReadOptions(**options)))

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_every_format_in_every_encoding(tmp_path, name):
    for saving, save in SAVINGS.items():
        (tmp_path / name).write_bytes(save(FILES[name]))
        assert pairs(tmp_path / name) == ROWS, saving


@pytest.mark.parametrize("saving", SAVINGS)
def test_read_text(tmp_path, saving):
    (tmp_path / "words").write_bytes(SAVINGS[saving](lines("{text}")))
    assert read_text(tmp_path / "words") == lines("{text}")


@pytest.mark.parametrize("name", ["a.jsonl", "indented.json", "a.csv", "label-last.txt"])
@pytest.mark.parametrize("saving", ["utf-8", "utf-16"])
def test_rows_that_straddle_pieces(tmp_path, monkeypatch, name, saving):
    monkeypatch.setattr("textcls.files.source.PIECE_BYTES", 7)
    (tmp_path / name).write_bytes(SAVINGS[saving](FILES[name]))
    assert pairs(tmp_path / name) == ROWS


def test_windows_1252_and_a_named_encoding(read):
    text = "The café’s crème brûlée was “superb”"
    assert read("a.txt", text.encode("cp1252")) == [Document(text)]
    assert read("a.txt", "株価".encode("shift_jis"), encoding="sjis") == [Document("株価")]


def test_utf8_after_a_long_ascii_beginning(read):
    assert read("a.txt", ("a" * 999 + "\n") * 5000 + "股票")[-1] == Document("股票")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_line_breaks_and_very_long_cells(read, delimiter):
    texts = [
        f"a{delimiter}b\nb\r\n\nc",
        "d\u2028e\0f\x85",
        '"',
        "长" * 300_000,
        f"g{delimiter}h",
    ]
    for header in (("text", "label"), ("label", "text")):
        rows = [[{"text": text, "label": "x"}[name] for name in header] for text in texts]
        documents = read("a.csv", table([header, *rows], delimiter=delimiter))
        assert [document.text for document in documents] == texts


def test_stray_quotes_and_tabs_in_a_tsv_merge_no_rows(read):
    texts = ['"open', "two", 'close"', "a\tb\rc", 'plain "x"', '"never closed', "the last text"]
    documents = read("a.tsv", "".join(f"x\t{text}\n" for text in texts))
    assert [document.text for document in documents] == texts


def test_a_label_with_a_usual_column_name_is_no_header(read):
    content = "review\tthe film was too long\nnews\trates were cut\nreview\ta fine book\n"
    assert [document.label for document in read("a.tsv", content)] == ["review", "news", "review"]


def test_plain_lines_stay_one_for_one(read):
    texts = ["[视频]降准, 降息", "", "内容", "a\u2028b\0", '"x', "text, label", "a\tb", "{1}"]
    assert read("a.txt", "\r\n".join(texts)) == [Document(text) for text in texts]


def test_a_table_of_one_column(read):
    assert read("a.csv", 'text\na, b\n"c\nd"\n') == [Document("a, b"), Document("c\nd")]
    assert read("a.csv", 'text\n""\n\na\n') == [Document(), Document("a")]
    assert read("a.json", '["a", "b"]') == [Document("a"), Document("b")]


def test_a_vague_name_is_the_label_only_where_one_is_needed(read, tmp_path):
    assert read("a.csv", "text,type\na,b\n") == [Document("a")]
    assert pairs(tmp_path / "a.csv") == [("b", "a")]


def test_options_name_columns(read):
    content = "Key,Words,Kind,text,url\n7,a,b,c,u\n"
    named = {"text_column": "words", "label_column": "kind", "id_column": "key"}
    expected = Document("a", id="7", label="b", copied={"url": "u"})
    assert read("a.csv", content, **named, copy_columns="url") == [expected]
    assert read("a.txt", "7\tb\ta\tz\n", columns="id,label,text,_") == [
        Document("a", id="7", label="b")
    ]
    assert read("a.txt", "b#a\n", columns="label,text", delimiter="#") == [Document("a", label="b")]
    assert read("a.jsonl", '{"p": {"q": "a"}}', text_column="p.q") == [Document("a")]
    assert read("a.tsv", "b\ta\n", format="lines") == [Document("b\ta")]


def test_json_values_as_exports_write_them(read):
    content = r"""{"id": 9223372036854775809, "text": "a\ud83d", "label": 1.0}
        {"id": {"$oid": "5f"}, "text": 666, "label": NaN}
        {"text": null, "label": [1]}"""
    assert read("a.jsonl", content) == [
        Document("a\ufffd", id=9223372036854775809, label="1"),
        Document("666", id="5f"),
        Document(label="1"),
    ]


def test_a_long_file_reads_as_its_rows_do_alone(read):
    """Later blocks are decoded in bulk, unless something in them is new."""
    usual = [{"id": n, "text": "字" * 50, "label": n % 3, "x": [n]} for n in range(4000)]
    odd = [{"text": "a", "标题": "t", "label": " b "}, {"text": "", "id": ""}]
    documents = read("a.jsonl", json_lines(usual + odd[:1] + usual + odd[1:] + usual))
    expected = [Document("字" * 50, id=n, label=str(n % 3)) for n in range(4000)]
    assert documents == [*expected, Document("a", "t", label="b"), *expected, Document(), *expected]


def test_a_long_table_reads_as_its_rows_do_alone(read):
    usual = [("字" * 50, f" {n} ", f"{n % 3} " if n % 7 else "") for n in range(5000)]
    header = ("text", "id", "label")
    odd = [[header], [("", " ", "")], [("\ufefftext", *header[1:])], [()]]
    documents = read("a.csv", table([row for rows in odd for row in (*rows, *usual)]))
    labels = [str(n % 3) if n % 7 else None for n in range(5000)]
    assert documents == [Document("字" * 50, id=str(n), label=labels[n]) for n in range(5000)] * 4


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_with_notes_and_a_title(tmp_path):
    rows = [("Corpus",), (), (None, "类别", "正文"), *((None, *row) for row in ROWS)]
    workbook(tmp_path / "a.xlsx", notes=[("Read me",)], empty=[], data=rows)
    assert pairs(tmp_path / "a.xlsx") == ROWS


def test_numbers_merged_cells_and_a_named_sheet(tmp_path):
    path = tmp_path / "a.xlsx"
    book = workbook(path, one=[HEADER, *ROWS], two=[HEADER, (1, "a"), (None, 666), (2.5, "c")])
    book["two"].merge_cells("A2:A3")
    book.save(path)
    with pytest.raises(ValueError, match=r'"one", "two" could each .* --sheet'):
        pairs(path)
    assert pairs(path, sheet="two") == [("1", "a"), ("1", "666"), ("2.5", "c")]


def test_a_folder_for_each_class(tmp_path):
    for number, (label, text) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{number}.txt").write_bytes(text.encode(["gbk", "utf-16"][number % 2]))
    (tmp_path / "NA" / ".DS_Store").write_bytes(b"\0\xff")
    assert sorted(pairs(tmp_path)) == sorted(ROWS)
    (tmp_path / "01" / "0.html").write_text("<p>a<script>b</script>")
    page = Document(blocks=((Role.BODY, "a"),), id="01/0.html", label="01")
    assert next(read_documents(tmp_path)) == page


def test_messages_have_the_default_fields_and_the_page_itself(tmp_path):
    (tmp_path / "a.csv").write_text("编号,标题,HTML,类别,url\n7,t,<p>a,b,u\n", "utf-8")
    [(document, value)] = read_messages(tmp_path / "a.csv", ReadOptions(copy_columns="url"))
    fields = {"id": "7", "title": "t", "text": "", "html": "<p>a", "label": "b", "url": "u"}
    assert json.loads(value) == fields and document.id == "7"
