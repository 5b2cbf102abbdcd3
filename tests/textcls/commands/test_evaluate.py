import json
from pathlib import Path

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser
from sklearn.metrics import classification_report

from tests.corpora import as_documents, sample_model, sample_rows, train_fast, write_rows
from textcls.evaluation.report import render_report
from textcls.evaluation.results import coverage_curve, evaluate
from textcls.model.file import write_model

ROWS = sample_rows("test")


def test_json_equals_scikit_learn(textcls, weak_model, weak_model_file, tmp_path):
    rows = [*ROWS, {"text": "今天有雨", "label": "天气"}, {"text": "ᚠᚢᚦ", "label": "体育"}]
    data = write_rows(tmp_path / "a.jsonl", rows)
    status, out, err = textcls("evaluate", weak_model_file, data, "--json")
    figures = json.loads(out)
    best = [weak_model.labels[index] for index in weak_model.classify(as_documents(rows)).best]
    truths = [row["label"] for row in rows]
    expected = classification_report(truths, best, output_dict=True, zero_division=0)

    assert status == 0 and 'the model has no class "天气"' in err
    assert figures["accuracy"] == pytest.approx(expected.pop("accuracy"))
    assert figures["micro"]["f1"] == pytest.approx(figures["accuracy"])
    del expected["weighted avg"]
    for name, scores in expected.items():
        own = figures["macro"] if name == "macro avg" else figures["classes"][name]
        assert [own["precision"], own["recall"], own["f1"]] == pytest.approx([*scores.values()][:3])

    labels = [
        json.loads(line) for line in textcls("predict", weak_model_file, data).out.splitlines()
    ]
    right = sum(each["label"] == each["truth"] for each in labels)
    given = sum(each["label"] is not None for each in labels)
    served = figures["with_abstention"]
    assert given < len(rows) and served["coverage"] == given / len(rows)
    assert served["micro"]["precision"] == right / given
    assert served["micro"]["recall"] == right / len(rows)


def test_the_table_has_every_class(textcls, model, model_file, test_file):
    out = textcls("evaluate", model_file, test_file).out
    accuracy = json.loads(textcls("evaluate", model_file, test_file, "--json").out)["accuracy"]
    assert [line.split()[0] for line in out.splitlines()[1:7]] == sorted(model.labels)
    assert f"Accuracy {accuracy:.1%}" in out


def test_labels_of_another_corpus_are_an_error(textcls, model_file):
    Path("a.csv").write_text("text,label\n降准,0\n夺冠,1\n", "utf-8")
    status, _, err = textcls("evaluate", model_file, "a.csv")
    assert status == 1 and "are none of the model's" in err


def test_no_threshold_parts_equal_confidences():
    curve = coverage_curve(np.float32([0.5, 1, 0.5, 0.25]), np.array([True, True, False, False]))
    assert np.allclose(curve, [[1, 0.5, 0.25], [0.25, 0.75, 1], [1, 2 / 3, 0.5]])


def test_the_report_holds_the_figures(textcls, weak_model_file, test_file):
    out = textcls("evaluate", weak_model_file, test_file, "--json", "--report", "a.html").out
    figures, page = json.loads(out), LexborHTMLParser(Path("a.html").read_text("utf-8"))

    def total(selector):
        return sum(int(node.text()) for node in page.css(selector))

    right = round(figures["accuracy"] * len(ROWS))
    assert page.css_first("#accuracy").text() == f"{figures['accuracy']:.1%}"
    assert (total(".matrix .right text"), total(".matrix .wrong text")) == (
        right,
        len(ROWS) - right,
    )
    assert len(page.css("#errors tbody tr")) == min(20, len(ROWS) - right) > 0
    assert len(page.css("#classes tbody tr")) == len(page.css("#terms tr")) == 6
    coverages = [float(cell.text()[:-1]) for cell in page.css("#thresholds td:nth-child(2)")]
    assert coverages[0] == 100 and coverages[-1] < 10 and len(coverages) > 10
    assert page.css("#models .base") and len(page.css(".plot polyline")) == 2
    assert not page.css("script, link, img, [src], [href]:not([href^='#'])")


def test_a_report_without_errors(textcls, model_file):
    Path("a.csv").write_text("text,label\n央行宣布降准，股市应声上涨,财经\n", "utf-8")
    assert textcls("evaluate", model_file, "a.csv", "--report", "a.html").status == 0
    assert "Every document got its true label" in Path("a.html").read_text("utf-8")


def test_markup_in_texts_and_labels_stays_text(textcls, tmp_path):
    labels = ["<script>alert(1)</script>", '"><img src=x>', "[/red]=cmd()\x1b[2J"]
    words = ["足球", "股票", "电影"]
    rows = [{"text": f"{words[n % 3]} {n}", "label": labels[n % 3]} for n in range(30)]
    write_model(train_fast(rows), tmp_path / "a.model")
    wrong = {"id": "<img src=x>", "text": f"股票 {' '.join(labels)}", "label": labels[0]}
    data = write_rows(tmp_path / "<img src=x>.jsonl", [*rows, wrong])

    table = textcls("evaluate", "a.model", data, "--report", "a.html").out
    page = LexborHTMLParser(Path("a.html").read_text("utf-8"))
    assert not page.css("script, img")
    assert "股票 <script>alert(1)</script>" in page.css_first("#errors .text").text()
    for out in (table, textcls("explain", "a.model", "电影").out):
        assert r"[/red]=cmd()\x1b[2J" in out and "\x1b" not in out


def test_each_class_shows_its_abstentions(textcls, model_file):
    Path("a.csv").write_text("text,label\n央行宣布降准，股市应声上涨,财经\n！！！,财经\n", "utf-8")
    lines = textcls("evaluate", model_file, "a.csv").out.splitlines()
    [row] = [line.split() for line in lines if line.startswith("财经")]
    assert lines[0].endswith("abstained  recall with abstention") and row[-2:] == ["1", "50.0%"]


def test_the_report_of_many_classes_fits_a_phone(page, tmp_path):
    many = sample_model("many")
    rows = [row | {"label": many.labels[n % 120]} for n, row in enumerate(ROWS)]
    report = render_report(evaluate(many, as_documents(rows)), model_name="m", data_name="d")
    (tmp_path / "a.html").write_text(report, "utf-8")
    page.resize(375, 667, phone=True)
    page.browser.get((tmp_path / "a.html").as_uri())
    assert page.fits("section, .pairs", 375)
    assert float(page.texts("#thresholds td:nth-child(2)")[-1].removesuffix("%")) < 10
