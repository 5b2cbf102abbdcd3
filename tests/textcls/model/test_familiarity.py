import json
import random

import textcls
from tests.corpora import sample_rows, write_rows
from textcls.documents import Document
from textcls.model.predictions import Abstention
from textcls.training import train

ENGLISH = "The central bank cut its rates again, and shares rose across the board."
CHINESE = "央行再次宣布降息，股市全线上涨"


def unfamiliar(model, texts):
    return (model.classify(texts).abstention == Abstention.UNFAMILIAR).tolist()


def clauses():
    return [
        Document(clause, label=row["label"])
        for row in sample_rows("train")
        for clause in f"{row.get('title', '')}，{row['text']}".replace("。", "，").split("，")
        if len(clause) > 7
    ]


def test_few_rows_judge_by_script_alone(model):
    foreign = [ENGLISH, "Центральный банк снизил ставку", "중앙은행이 금리를 내렸다"]
    assert unfamiliar(model, foreign) == [True] * 3
    own = [CHINESE, "iPhone 15 Pro 评测", "涨上线全市股", "2024", "", ENGLISH * 5 + CHINESE * 9]
    assert unfamiliar(model, own) == [False] * 6


def test_enough_rows_also_refuse_shuffled_and_random_characters():
    model = train(clauses(), preset="fast")
    chance, own = random.Random(0), [row["text"] for row in sample_rows("test")]
    shuffled = ["".join(chance.sample(text, len(text))) for text in own]
    han = ["".join(chr(chance.randrange(0x4E00, 0x9FA6)) for _ in text) for text in own]
    assert sum(unfamiliar(model, own)) <= 0.01 * len(own)
    assert sum(unfamiliar(model, shuffled)) >= 0.9 * len(own)
    assert sum(unfamiliar(model, han)) >= 0.9 * len(own)


def test_a_small_class_in_another_script_keeps_its_documents():
    spam = [Document(f"cheap pills {n} online now", label="spam") for n in range(5)]
    model = train(clauses() + spam, preset="fast")
    assert unfamiliar(model, ["cheap pills online", "дешевые таблетки"]) == [False, True]


def test_predict_abstains_unless_the_check_is_off_but_python_never_does(cli, model_file, tmp_path):
    data = write_rows(tmp_path / "train.jsonl", sample_rows("train"))
    cli.run("train", data, "-o", "off.model", "--preset", "fast", "--max-unfamiliar", 0)
    text = f"{ENGLISH} 股"
    on, off = (cli.run("predict", path, input=text).stdout for path in (model_file, "off.model"))
    assert {"label": None, "reason": "unfamiliar"}.items() <= json.loads(on).items()
    assert json.loads(off)["label"] == textcls.load(model_file).predict([text])[0]
