import textcls
from tests.corpora import sample_rows

TEXTS = [row["title"] + row["text"] for row in sample_rows("test")]
LABELS = [row["label"] for row in sample_rows("test")]


def test_suggest_gives_positions_and_leaves_out_what_is_labelled(model_file):
    chosen = textcls.load(model_file).suggest(TEXTS, 10, labelled=TEXTS[:100])
    assert len(chosen) == 10
    assert all(row.position >= 100 and TEXTS[row.position] == row.document.text for row in chosen)


def test_check_counts_positions_past_rows_without_a_label():
    other = next(label for label in LABELS if label != LABELS[3])
    found = textcls.check([*TEXTS, TEXTS[3]], [None, *LABELS[1:], other])
    assert [row.line for row in found.near_duplicates[0].rows] == [3, len(TEXTS)]
