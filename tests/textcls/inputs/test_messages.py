import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textcls.documents import MAX_MESSAGE_BYTES, Document, Role
from textcls.errors import ConfigError, InputError
from textcls.inputs.messages import DocumentDecoder, Fields

decode = DocumentDecoder().decode


def message(**fields):
    return json.dumps(fields, ensure_ascii=False).encode()


def test_reads_every_field_and_ignores_others():
    value = message(id="a1", text="降准", title="央行", label="财经", source={"site": "x"})
    assert decode(value) == Document("降准", "央行", id="a1", label="财经")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"\xef\xbb\xbf" + message(text="央行"), "央行"),
        (r'{"text": "央行降准\ud83d"}'.encode(), "央行降准\ufffd"),
        (rb'{"text": "\ude00\ud83d\ude00 \\ud83d"}', "\ufffd😀 \\ud83d"),
        (b'{"text": "a\nb", "score": NaN}', "a\nb"),
        (message(text="a\r\n\u2028\0b"), "a\r\n\u2028\0b"),
        (message(text=""), ""),
        (message(text=None, title="t"), ""),
    ],
)
def test_reads_what_producers_write(value, text):
    assert decode(value).text == text


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"\xff\xfe\x00", "not UTF-8"),
        ('{"text": "机密"}'.encode("gbk"), "not UTF-8"),
        (b'{"text":', "not valid JSON"),
        (b'{"text": "secret"} secret', "not valid JSON"),
        (b"", "not valid JSON"),
        (b"[]", "not a list"),
        (b"42", "not a number"),
        (b'{"text": null}', 'needs a string in "text", "title" or "html"'),
        (b'{"story": "secret"}', "needs a string"),
        (b'{"text": {"secret": 1}}', '"text" must be a string, not an object'),
        (b'{"text": "secret", "id": ["secret"]}', "an id must be"),
        (b'{"text": "a", "x": ' + b"[" * 100_000, "nested too deeply"),
        (b'{"text": "a", "id": ' + b"9" * 5000 + b"}", "too many digits"),
        (message(html="<div>" * 50_000), "nested more than 2,000 deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refuses_by_cause_without_quoting_the_message(value, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        decode(value)
    assert "secret" not in str(refusal.value)


def test_refuses_a_message_over_the_limit():
    with pytest.raises(InputError, match="the limit is"):
        decode(b" " * (MAX_MESSAGE_BYTES + 1))


@pytest.mark.parametrize(
    ("given_label", "label"),
    [
        *[(1, "1"), (1.0, "1"), ("01", "01"), (0, "0"), ("NA", "NA"), (" 国际 新闻 ", "国际 新闻")],
        *[(True, "true"), (["a"], "a"), ("", None), (["a", "b"], ("a", "b")), ({"a": 1}, None)],
    ],
)
def test_spells_labels(given_label, label):
    assert decode(message(text="x", label=given_label)).label == label


@pytest.mark.parametrize("id_", [0, "007", 9223372036854775809, 10**25])
def test_keeps_ids(id_):
    assert decode(message(text="x", id=id_)).id == id_


def test_reads_html_into_blocks_and_keeps_a_given_title():
    html = "<title>页</title><p>正文"
    assert decode(message(html=html)).blocks == ((Role.TITLE, "页"), (Role.BODY, "正文"))
    assert decode(message(html=html, title="题")) == Document("", "题", ((Role.BODY, "正文"),))


def test_field_names_are_settings():
    flat = DocumentDecoder(Fields(text_field="正文", id_field="_id"))
    assert flat.decode(message(正文="a", text="b", _id=3)) == Document("a", id=3)
    nested = DocumentDecoder(Fields("post.body", "post.heads.0", label_field="a.b"))
    value = message(post={"body": "a", "heads": ["h"]}, **{"a.b": "c"})
    assert nested.decode(value) == Document("a", "h", label="c")
    with pytest.raises(InputError, match=r"post\.body"):
        nested.decode(message(post="a"))


def test_copies_chosen_fields():
    decoder = DocumentDecoder(Fields(copy_fields="url, user.id,absent,n"))
    value = message(text="a", url="u", user={"id": 10**19, "name": "x"}, n=0)
    assert decoder.decode(value).copied == {"url": "u", "user.id": 10**19, "n": 0}
    with pytest.raises(InputError, match='"url" is nested'):
        decoder.decode(b'{"text": "a", "url": ' + b"[" * 200 + b"]" * 200 + b"}")


def test_plain_text_values():
    decoder = DocumentDecoder(Fields(plain_text=True))
    assert decoder.decode('\ufeff{"a": 降准'.encode()) == Document('{"a": 降准')
    with pytest.raises(InputError, match="not UTF-8"):
        decoder.decode("降准".encode("gbk"))
    with pytest.raises(ConfigError, match="no fields to copy"):
        DocumentDecoder(Fields(plain_text=True, copy_fields="a"))


any_text = st.text(st.characters(), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | any_text | any_text
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(any_text, scalars, max_size=1)
records = st.dictionaries(st.sampled_from(["text", "title", "html", "id", "label", "x"]), values)


def outcome(function, value):
    try:
        return function(value)
    except InputError as error:
        return str(error)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(records)
def test_the_quick_path_agrees_with_the_general_one(record):
    value = json.dumps(record).encode()
    general = DocumentDecoder(Fields(copy_fields="absent")).decode
    assert outcome(decode, value) == outcome(general, value)


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None)
@given(records, st.integers(0, 60), st.binary(max_size=3))
def test_any_bytes_give_a_refusal_or_a_document_that_can_be_encoded(record, place, noise):
    value = json.dumps(record).encode()
    decoder = DocumentDecoder(Fields(copy_fields="x"))
    result = outcome(decoder.decode, value[:place] + noise + value[place:])
    assert msgspec.json.encode(result).decode()
