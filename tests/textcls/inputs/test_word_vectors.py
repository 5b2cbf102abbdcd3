import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from compression import zstd

import numpy as np
import pytest

from tests.vectors import as_binary, as_text
from textcls.errors import InputError
from textcls.inputs.word_vectors import read_word_vectors

WORDS = ["股票", "APPLE", "apple", "臺灣", "天气", "pear", "plum"]
VECTORS = dict(zip(WORDS, np.arange(21, dtype="<f4").reshape(7, 3) / 8 - 1, strict=True))
WANTED = {"台湾": 0, "股票": 1, "apple": 2, "缺席": 3}
TEXT, BINARY = as_text(VECTORS), as_binary(VECTORS)


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("README", "x")
        archive.writestr("words.vec", data)
    return file.getvalue()


def read(tmp_path, data, **options):
    (tmp_path / "words").write_bytes(data)
    return read_word_vectors(tmp_path / "words", WANTED, **options)


FORMS = {
    "word2vec text": TEXT,
    "fastText": as_text(VECTORS, end=" \n"),
    "GloVe": as_text(VECTORS, header=False) + b". . . 1 2 3\n",
    "Windows": b"\xef\xbb\xbf" + as_text(VECTORS, end="\r\n") + b"\r\n",
    "tabs": TEXT.replace(b" ", b"\t"),
    "no last line end": TEXT[:-1],
    "binary": BINARY,
    "gensim's binary": as_binary(VECTORS, end=b""),
    "gzip": gzip.compress(BINARY),
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zstd": zstd.compress(TEXT),
    "zip": zipped(TEXT),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_wanted_words_by_rank_and_then_the_first_others(form, tmp_path):
    words, table = read(tmp_path, FORMS[form], others=1)
    assert words == ["台湾", "股票", "apple", "pear"]
    assert np.array_equal(table, [VECTORS[word] for word in ("臺灣", "股票", "apple", "pear")])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT[:-9], "line 8 has 2 numbers, not 3: the file is cut short"),
        (TEXT[: TEXT.index(b"plum")], "cut short: it has 6 of its 7 words"),
        (BINARY[:-9], "cut short or damaged after 6 of its 7 words"),
        (gzip.compress(TEXT)[:-20], "cut short"),
        (TEXT.replace(b"pear ", b"pear 0.5 "), "line 7 has 4 numbers, not 3: .* mixes widths"),
        (BINARY + BINARY, "more than 7 words"),
        (TEXT.replace(b"-0.75", b"nan"), "'股票' holds something other than ordinary numbers"),
        (b"\xba\x16O/\x0c\0\0\0", "a fastText model: give the .vec file"),
        (b"text,label\nsome words here,a\n", "not word vectors"),
        (b"", "not word vectors"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_by_its_cause(data, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)


@pytest.mark.slow
@pytest.mark.parametrize("spelled", [as_text, as_binary])
def test_memory_does_not_grow_with_the_file(spelled, tmp_path):
    def peak(count):
        (tmp_path / "words").write_bytes(spelled({f"w{n}": VECTORS["pear"] for n in range(count)}))
        tracemalloc.start()
        try:
            assert read_word_vectors(tmp_path / "words", {f"w{count - 1}": 0}).words
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(100_000) < 1.5 * peak(10_000)
