import json

import pytest
from openpyxl import Workbook

from textcls.errors import InputError
from textcls.inputs.options import ReadOptions
from workers.commands.feedback import read_verdicts


def read(path, **options):
    verdicts, _ = read_verdicts([path], ReadOptions(**options), {})
    return {id_: json.loads(message)["label"] for id_, message in verdicts.items()}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "id,label\n007,体育\n8,财经\n", {}),
        ("a.csv", "Corrections\n\nlabel;note;id\n体育;a long note here;007\n财经;;8\n", {}),
        ("a.csv", 'id,label,text,predicted\n"\t007",体育,夺冠,科技\n8,财经,降准,财经\n', {}),
        ("a.tsv", "007\t体育\n8\t财经\n", {"columns": "id,label"}),
        ("a.jsonl", '{"id": "007", "label": "体育"}\n{"id": 8, "label": ["财经"]}\n', {}),
    ],
)
def test_a_file_needs_only_ids_and_labels(tmp_path, name, content, options):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name, **options) == {"007": "体育", "8": "财经"}


def test_a_workbook_can_give_several_labels(tmp_path):
    book = Workbook()
    for row in (["id", "labels"], [7, '["b", "a"]'], [8, "[]"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == {"7": ["a", "b"], "8": []}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,label\n1,a\n,b\n", "line 3: it has no id"),
        ("text,label\nsome text,a\n", "--id-column"),
        ("id,answer\n1,a\n", "--label-column"),
        (f"id,label\n1,{'x' * 501}\n", "line 2: a label in feedback has over 500"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, content, cause):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.csv")
