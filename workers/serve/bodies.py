"""From a request's body to documents: one JSON object, or a list of them."""

import codecs
import re
import uuid
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import msgspec

from textcls.documents import Document
from textcls.errors import InputError
from textcls.inputs.messages import DocumentDecoder, Fields, parse_json
from textcls.inputs.records import UNPARSED

_OPENS_LIST = re.compile(rb"(?:%s)?\s*\[" % codecs.BOM_UTF8)
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


class TooManyError(InputError):
    """A batch is over the limit."""


class Body(NamedTuple):
    documents: list[Document]  # each with an id
    is_batch: bool

    def reply(self, labels: Sequence[bytes]) -> bytes:
        return b"[%s]\n" % b",".join(labels) if self.is_batch else labels[0] + b"\n"


class BodyReader:
    """Each thread needs its own."""

    def __init__(self, fields: Fields, most_documents: int) -> None:
        self._decoder, self._plain_text = DocumentDecoder(fields), fields.plain_text
        self._most_documents = most_documents
        # Feedback and samples go by id, so these must differ from every other process's.
        self._new_ids = map(f"http-{uuid.uuid4().hex[:12]}-{{}}".format, count())

    def read(self, body: bytes) -> Body:
        is_batch = not self._plain_text and _OPENS_LIST.match(body) is not None
        documents = self._read_batch(body) if is_batch else [self._decoder.decode(body)]
        for document in documents:
            if document.id is None:
                document.id = next(self._new_ids)
        return Body(documents, is_batch)

    def _read_batch(self, body: bytes) -> list[Document]:
        values = _split(body)
        if len(values) > self._most_documents:
            raise TooManyError(
                f"the batch has {len(values):,} documents; the limit is {self._most_documents:,}"
            )
        if usual := self._decoder.decode_usual(values):
            return usual
        documents: list[Document] = []
        try:
            for value in values:
                documents.append(self._decoder.decode(bytes(value)))
        except InputError as error:
            raise InputError(f"document {len(documents) + 1} of the batch: {error}") from None
        return documents


def _split(body: bytes) -> Sequence[msgspec.Raw | bytes]:
    try:
        return _ITEMS.decode(body)
    except UNPARSED:
        items = parse_json(body)  # which takes untidy JSON, or says what is wrong
    try:
        return list(map(msgspec.json.encode, items))
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
