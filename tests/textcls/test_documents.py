import math

import numpy as np
import pytest

from textcls.documents import Document, Role, to_label
from textcls.errors import InputError
from textcls.inputs.records import to_documents


@pytest.mark.parametrize(
    ("item", "document"),
    [
        ("a", Document("a")),
        (np.str_("a"), Document("a")),
        (Document("a", id=1), Document("a", id=1)),
        ({"text": "a", "title": "b", "other": 1}, Document("a", "b")),
        ({"text": math.nan, "title": "b"}, Document("", "b")),
        ({"html": "<p>a &amp; b"}, Document(blocks=((Role.BODY, "a & b"),))),
    ],
)
def test_accepts_strings_mappings_and_documents(item, document):
    assert to_documents([item])[0] == document


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (None, "is None: drop missing texts"),
        (math.nan, "is nan: drop missing texts"),
        (b"a", "is bytes: decode it"),
        (3, "not a number"),
        (["a", "b"], "not a list"),
        ({"story": "a"}, 'needs a string in "text"'),
        ({"title": b"a"}, '"title" must be a string, not bytes'),
    ],
)
def test_names_what_is_no_document(item, cause):
    with pytest.raises(InputError, match=cause):
        to_documents([item])


def test_numpy_numbers_are_labels():
    assert [to_label(each) for each in (np.int64(1), np.float32(1), np.float64(0.5))] == [
        *("1", "1", "0.5")
    ]


def test_an_excerpt_is_one_short_line():
    document = Document("a\n b", "t", ((Role.BODY, "c" * 50),))
    assert document.excerpt(8) == "t a b cc…"
