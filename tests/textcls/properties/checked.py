"""Seeded properties, which test_with_bounds_checks.py runs. PROPERTY_ROUNDS=50 runs more."""

import json
import os
import random
import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpora import as_documents, in_tree, sample_rows, tagged_rows
from textcls.config import to_config, with_policy
from textcls.documents import MAX_CHARACTERS, Document, Role
from textcls.errors import InputError, ModelFileError
from textcls.explain.explanations import explain
from textcls.explain.term_effects import supporting_terms
from textcls.kernels.compiling import kernel
from textcls.kernels.packing import pack
from textcls.model.file import decode_model, encode_model, seal
from textcls.model.rules import Rule
from textcls.training import train
from textcls.training.policies import adjust

ROUNDS = int(os.environ.get("PROPERTY_ROUNDS", "1"))
VIEWS = ["words", "characters", "bigrams", "punctuation", "pairs", "stems", "subwords", "tags"]
PLACES = "title heading emphasis minor first_paragraph last_paragraph first_sentence last_sentence"
STRENGTHS = "word_length discrimination diameter first_location deviation"
KINDS = ["rocchio", "bayes", "svm", "neighbours", "network", "tree"]
WORD_LISTS = {
    "words": "*ST星河\nMate 60 Pro\nC++20\n约翰·史密斯\n",
    "synonyms": "中国人民银行,央行\n",
    "classes": "球类,足球,篮球\n",
}
# What the normaliser, the segmenter and the factors each treat specially.
PIECES = [
    *"的股票央行足球臺𠮷aZé1.+#*-'’ \t\n\r\0。？！…（）、一\u3000\u2028\u200b\u200d\ufeff\u0301",
    *"ﷺ㍿ßİﬃｶﾞ\u1100\u1161\u11a8\u0344\U0001f468\U000e0100\U0010ffff\ud83d\udc00",
    *("总之", "in conclusion", "\n一、", "\n(二) ", "\n3. ", "C++", "*ST", "Mate 60", "A股", "ing"),
]

texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=30).map("".join)
blocks = st.lists(st.tuples(st.sampled_from(Role), texts), max_size=3).map(tuple)
documents = texts | st.builds(Document, texts, texts, blocks)


def examples(count):
    return settings(derandomize=True, max_examples=count * ROUNDS, deadline=None, database=None)


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    for name, content in WORD_LISTS.items():
        (folder / name).write_text(content, "utf-8")
    everything = {
        "folds": 2,
        "terms": {"body": VIEWS, "lead": VIEWS[:3], "tail": VIEWS[:1], "edge_words": 3},
        "dictionaries": {name: [folder / name] for name in WORD_LISTS},
        "factors": {
            **dict.fromkeys([*PLACES.split(), "question", "exclamation", "summary"], 1.5),
            **dict.fromkeys(STRENGTHS.split(), 0.5),
            **{"part_of_speech": "content", "entropy": True},
        },
        "selection": {"method": "chi_square", "keep": 2000},
        "models": [{"kind": kind} for kind in KINDS],
        "stacker": {"kind": "adaboost", "rounds": 5},
    }
    linear = {"folds": 2, "terms": {"body": VIEWS[:3]}}
    return [to_config(linear), to_config(everything)]


@pytest.fixture(scope="module")
def models(configs):
    plain = [train(as_documents(sample_rows("train")[:90]), config=config) for config in configs]
    trees = []
    for rows in sample_rows("train"), tagged_rows("train"):
        tree = train(as_documents(in_tree(rows[:90])), config=configs[0], hierarchy="/")
        rules = [Rule("股票", "A"), Rule("c++", tree.labels[0]), Rule("a", "B", forbids=True)]
        trees.append(adjust(tree, with_policy(tree.config, 0.8, 0.85), rules))
    return plain + trees


def serve(model, batch):
    """Do all that a worker or `explain` does with a batch, and return its probabilities."""
    predictions = model.classify(batch, keep_terms=True)
    model.idf_from(model.tally(predictions.terms))
    json.dumps(supporting_terms(model, predictions, model.idf, 3), ensure_ascii=False).encode()
    assert len(explain(model, batch, top=3)) == len(batch)
    assert model.multi_label or np.allclose(predictions.probabilities.sum(axis=1), 1, atol=1e-4)
    return predictions.probabilities


@kernel
def _read_past_the_end(values):
    return values[len(values)]


def test_bounds_are_checked():
    with pytest.raises(IndexError):
        _read_past_the_end(np.zeros(1))


@examples(100)
@given(st.lists(documents, max_size=4))
def test_any_text_is_scored_and_alike_in_any_batch(models, batch):
    for model in models:
        together = serve(model, batch)
        for document, scores in zip(batch, together, strict=True):
            assert np.array_equal(model.classify([document]).probabilities[0], scores)


def test_every_code_point_and_long_runs(models):
    every = ["".join(map(chr, range(start, start + 4096))) for start in range(0, 0x110000, 4096)]
    runs = [piece * 3000 for piece in PIECES] + [c * (MAX_CHARACTERS + 1) for c in "的aﷺ\u0301"]
    for model in models:
        assert np.isfinite(model.classify(every + runs).probabilities).all()


def test_scores_are_alike_across_the_chunks_of_a_large_batch(models):
    batch = as_documents(sample_rows("test")) * 8
    random.Random(0).shuffle(batch)
    for model in models:
        alone = [model.classify([document]).probabilities[0] for document in batch]
        assert np.array_equal(model.classify(batch).probabilities, alone)


@examples(4)
@given(st.lists(texts, min_size=4, max_size=12))
def test_any_text_can_be_trained_on(configs, batch):
    corpus = [Document(text, label=str(row % 2)) for row, text in enumerate(batch)]
    for config in configs:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model = train(corpus, config=config)
        except InputError:
            continue
        assert np.array_equal(serve(decode_model(encode_model(model)), batch), serve(model, batch))


def test_no_cut_or_flipped_bit_gets_past_load(models):
    rng, data = random.Random(0), encode_model(models[0])
    for place in [*range(40), *rng.sample(range(len(data)), 40 * ROUNDS), len(data) - 1]:
        flipped = bytearray(data)
        flipped[place] ^= 1 << rng.randrange(8)
        for damaged in (data[:place], bytes(flipped), data + b"\0"):
            with pytest.raises(ModelFileError):
                decode_model(damaged)


def leaves(tree, path=()):
    """Yield the path of each value of a manifest, and whether it is an array."""
    if isinstance(tree, dict | list) and "dtype" not in tree and len(tree):
        for key in tree if isinstance(tree, dict) else range(min(len(tree), 8)):
            yield from leaves(tree[key], (*path, key))
    else:
        yield path, isinstance(tree, dict)


def damage(rng, manifest, block, path):
    *parents, key = path
    for step in parents:
        manifest = manifest[step]
    found = manifest[key]
    if not isinstance(found, dict) or "dtype" not in found:
        manifest[key] = rng.choice([0, 1, -1, 2**31, 1e30, "", "words", None, [], not found])
    elif rng.random() < 0.25:
        axis = rng.randrange(len(found["shape"]))
        found["shape"][axis] += rng.choice([-1, 1, -found["shape"][axis]])
    elif size := int(np.prod(found["shape"])):
        values = np.frombuffer(block, found["dtype"], size, found["offset"])
        spot = rng.choice([0, -1, rng.randrange(size), slice(None), slice(size // 2, None)])
        wrong = [0, 1, -1, size, 2**31 - 1, values.max(), values.max().item() + 1, -(2**31)]
        if values.dtype.kind == "f":
            wrong += [np.nan, np.inf, 1e9, 1e-40]
        values[spot] = np.array(rng.choice(wrong)).astype(values.dtype)


def test_damage_under_a_right_checksum_is_refused_or_harmless(models):
    """A changed weight is another valid model. A bad index or shape must not reach a kernel."""
    rng, outcomes, faults = random.Random(0), Counter(), []
    batch = [*as_documents(sample_rows("test")[:3]), "".join(PIECES), ""]
    for model in models:
        manifest, *pieces = pack(model)
        found = list(leaves(json.loads(manifest)))
        arrays = [path for path, is_array in found if is_array]
        others = [path for path, is_array in found if not is_array]
        for path in arrays * ROUNDS + rng.choices(others, k=10 * ROUNDS):
            tree, block = json.loads(manifest), bytearray(b"".join(pieces))
            damage(rng, tree, block, path)
            try:
                loaded = decode_model(seal(json.dumps(tree).encode(), [block]))
                serve(loaded, batch)
                loaded.probabilities(loaded.sample, loaded.idf)
                outcomes["harmless"] += 1
            except ModelFileError:
                outcomes["refused"] += 1
            except Exception as error:
                faults.append(f"{path}: {error!r}")
    print(outcomes)
    assert not faults, "\n".join(faults)
    assert outcomes["refused"] > 10 and outcomes["harmless"] > 5
