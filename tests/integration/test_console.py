"""The console of a real monitor, in headless Chromium."""

import http.client
import json

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.browsing import MARKUP, LoginProxy
from tests.corpora import as_documents, sample_model, sample_rows, train_fast
from tests.pipeline import Pipeline
from tests.servers import free_port, wait_until
from tests.workers.monitor.joining import label
from textcls.training import train
from workers.store.learning import (
    HeldLabel,
    LearnerDecision,
    Learning,
    LearningStore,
    NewClass,
    Trial,
    TrialEvidence,
)
from workers.store.tasks import publish_task

TOKEN = "t" * 16


@pytest.fixture
def pipeline(stack, kafka):
    return Pipeline(kafka, stack.namespace, partitions=1)


def start_monitor(stack):
    port = free_port()
    monitor = stack.start("monitor", "--console-port", port, env={"TEXTCLS_DESK_TOKEN": TOKEN})
    monitor.console_port, monitor.url = port, f"http://127.0.0.1:{port}/"
    return monitor.wait_for_log("serving the console")


@pytest.fixture
def monitor(stack, pipeline):
    return start_monitor(stack).wait_ready()


def test_the_page_shows_live_figures_and_explains_a_text(
    page, monitor, pipeline, registry, weak_model
):
    browser, origin, texts, see, click = page.browser, monitor.url, page.texts, page.see, page.click
    browser.get(origin)
    see("#models", "No model is published")
    see("#view [name=model]", "Active model")
    see("#accuracy", "– no verdicts yet")
    see("#chart", "No label was read")
    assert "peak" not in page.text("#throughput") and not texts("#learner")

    rows = [
        row | {"label": MARKUP} if row["label"] == "体育" else row for row in sample_rows("train")
    ]
    model = train_fast(rows)
    registry.publish(model)
    registry.publish(weak_model, "shadow", 20)
    other = {"model": weak_model.version, "label": "科技", "confidence": 0.5}
    cases = [("财经", "财经")] * 30 + [("财经", MARKUP)] * 10 + [(MARKUP, MARKUP)] * 10
    labels = [
        label(n, given, model.version, truth=truth, other=other, review="audit" if n < 5 else None)
        for n, (truth, given) in enumerate(cases)
    ]
    pipeline.send(labels, topic=pipeline.names.labels)

    see("#accuracy", "80.0% of 50 verdicts")
    assert texts("#classes tbody tr > *") == [
        *(MARKUP, "50.0%", "100.0%", "66.7%", "10", "10"),
        *("财经", "100.0%", "75.0%", "85.7%", "10", "40"),
    ]
    assert texts("#confusion tbody tr > *") == ["财经", MARKUP, "10", "25.0%"]
    see("#warnings", "90.0% estimated accuracy")
    see("#models", f"{model.version}active")
    see("#rollout", "Significantly worse")
    see("#rollout", "−80.0 points")
    see("#rollout", "the models disagree on 100.0% of 30 documents")
    see("#chart", "peak")
    see("#news", f"Shadow {weak_model.version} is running on 20% of documents")
    see("#news", "It scored 50 in the last 5 minutes. Significantly worse: −80.0 points")

    click("label:has([value=audit])")
    see("#accuracy", "100.0% of 5 verdicts")
    Select(page.find("[name=model]")).select_by_value(weak_model.version)
    see("#classes", "No verdicts")
    browser.refresh()
    see("#classes", "No verdicts")
    see("label:has(:checked)", "Audit sample")
    assert page.find("[name=model]").get_property("value") == weak_model.version

    sport = next(row for row in rows if row["label"] == MARKUP)
    browser.find_element("name", "text").send_keys(sport["title"] + sport["text"] + MARKUP)
    click("#try button")
    see("#explanation .figure", MARKUP)
    assert texts("#explanation .terms.right span") and not texts("#explanation .alert")
    page.run("document.forms.try.text.value = '股市'.repeat(100001)")
    click("#try button")
    see("#explanation", "only its first 200,000 characters were read")

    # The same candidate as a canary, which is rolled back.
    registry.end_rollout(registry.deployment().rollout, promote=False)
    registry.publish(weak_model, "canary", 20)
    again = [each | {"id": f"again {each['id']}"} for each in labels]
    pipeline.send(again, topic=pipeline.names.labels)
    see("#news", f"Canary {weak_model.version} was rolled back")
    see("#news .rollback", "−80.0 points")
    click("#news .rollback button")
    browser.refresh()
    see("#rollout", "rolled back")
    assert not texts("#news .rollback")

    assert browser.title == "textcls"
    assert texts("main img, main script") == []
    fetched = "return performance.getEntriesByType('resource').map((entry) => entry.name)"
    assert all(url.startswith(origin) for url in browser.execute_script(fetched))
    assert browser.get_log("browser") == []

    monitor.stop()
    see("#stale", "The monitor is unreachable")


def test_the_page_says_what_is_wrong(page, stack, kafka, redis_server, registry, model):
    def is_live():
        wait_until(lambda: not page.text("#stale") and len(page.texts("#servers .up")) == 2)

    def is_stale(cause):
        page.see("#stale", cause)
        page.see("#stale", "Stale: these figures are")
        assert "Redis" not in page.texts("#servers .up")
        assert model.version in page.text(".stale #models")

    monitor = start_monitor(stack)
    with LoginProxy(monitor.console_port) as proxy:
        page.browser.get(proxy.url)
        page.see("#problems", f"No topic {stack.namespace}.documents")
        page.see("#problems", "No model is published: run textcls publish MODEL")
        Pipeline(kafka, stack.namespace, partitions=1)
        registry.publish(model)
        worker = stack.start("worker")
        wait_until(lambda: not page.text("#problems"), "all to be well")
        page.see("#models", model.version)
        worker.kill()

        html = {"Content-Type": "text/html"}
        for cause, answer in {
            "status 401": (401, {"Content-Type": "application/json"}, b'{"error": "no"}'),
            "not the monitor's JSON": (200, html, b"<h1>Log in</h1>"),
            "A proxy redirects": (302, {"Location": "/login"}, b""),
        }.items():
            proxy.answer = answer
            is_stale(cause)
        proxy.answer = None
        is_live()
        monitor.freeze()
        is_stale("The monitor has not answered")
        monitor.thaw()
        page.see("#problems", "No worker is running: start textcls worker")
        is_live()

        redis_server.stop()
        page.browser.refresh()
        is_stale("Redis is down")
        assert "No model is published" not in page.text("body")


def test_many_classes_abstentions_and_the_learner(page, monitor, pipeline, registry):
    many = sample_model("many")
    names = many.labels
    registry.publish(many)
    cases = [(name, name) for name in names] + [(names[-1], names[7])] * 9
    cases += [(names[50], names[60])] * 4
    labels = [label(n, given, many.version, truth=truth) for n, (truth, given) in enumerate(cases)]
    pipeline.send(labels, topic=pipeline.names.labels)
    page.browser.get(monitor.url)
    page.see("#accuracy", "of 133 verdicts")
    classes, pairs = "#classes tbody th", "#confusion tbody tr > *"
    assert len(page.texts(classes)) == 120 and page.texts(classes)[:2] == [names[7], names[-1]]
    assert page.texts(pairs) == [
        names[-1],
        names[7],
        "9",
        "90.0%",
        names[50],
        names[60],
        "4",
        "80.0%",
    ]
    page.click("#classes [data-order=recall]")
    wait_until(lambda: page.texts(classes)[:2] == [names[-1], names[50]])
    page.find("[name=find]").send_keys(names[50][:2], Keys.ENTER)
    wait_until(lambda: len(page.texts(classes)) == 20)
    page.browser.refresh()
    wait_until(lambda: len(page.texts(classes)) == 20)
    assert page.texts(classes)[0] == names[50] and len(page.texts(pairs)) == 4

    store = LearningStore(registry)
    evidence = TrialEvidence(80, 0, 12, 3, 0.7, 0.8125, progress=0.4)
    report = Learning(
        activity="waiting for audit verdicts",
        trial=Trial("c" * 12, many.version, 1e9, 900, 1, evidence=evidence),
        decisions=[
            LearnerDecision(1e9, "dropped", "d" * 12, many.version, "it is worse", evidence)
        ],
        held=[HeldLabel(MARKUP, 3, names[0]), HeldLabel("天气", 2), HeldLabel("tianqi", 1)],
        new_classes=[NewClass("汽车", 2, "it needs more verdicts")],
        classes=list(names),
    )
    store.hold_lease("test", 600)
    store.write("test", report)
    page.see("#learning", "40.0% of the evidence that promotion needs. On 80 audit verdicts")
    page.see("#learning", "not served yet: it needs more verdicts")
    page.see("#decisions", "It is worse.On 80 audit verdicts: candidate 81.3%, active 70.0%")
    page.see("#news", "The learner holds 3 labels")
    page.resize(375, 667, phone=True)
    assert page.fits("header > *, section, .scrolls, .alert", 375)
    page.resize(1360, 900)

    page.click("#held [data-action=accept]")
    page.see("#ruled", "This needs a login")
    assert store.rulings() == {}
    page.browser.get(f"{monitor.url}desk#token={TOKEN}")
    page.see("#editor", "owner")
    page.browser.get(monitor.url)
    page.see("#held", MARKUP)
    page.click("#held [data-action=map]")
    wait_until(lambda: MARKUP not in page.text("#held"))
    page.click("#held [data-action=accept]")
    wait_until(lambda: "天气" not in page.text("#held"))
    for target, outcome in (("typo", "not a class that the learner knows"), ("天气", "counts as")):
        page.click("#held [data-action=map]")
        page.find("#mapping input").send_keys(target, Keys.ENTER)
        page.see("#ruled", outcome)
    assert store.rulings() == {MARKUP: names[0], "天气": "天气", "tianqi": "天气"}

    # 45 labels are right and 5 are wrong; 50 documents get none.
    careful = train(as_documents(sample_rows("train")[:150]), preset="fast", min_precision=0.9)
    registry.publish(careful)
    given = ["财经"] * 45 + ["体育"] * 5 + [None] * 50
    labels = [label(f"c{n}", g, careful.version, truth="财经") for n, g in enumerate(given)]
    pipeline.send(labels, topic=pipeline.names.labels)
    page.see("#accuracy", "90.0% of the labels given, on 100 verdicts")
    page.see("#accuracy", "With abstentions as wrong45.0%")
    page.see("#warnings", "90.0% estimated accuracy of the labels given")
    assert page.texts(".matrix tbody td") == ["·", "·", "·", "5", "45", "50"]
    coverage = f"{careful.profile.coverage:.1%}"
    figures = page.texts("#models tbody tr:first-child td")
    assert figures == ["100", coverage, "50.0%", "aim 90.0%", "90.0%"]
    assert page.browser.title == "textcls" and page.script_errors() == []


def test_bad_requests_get_a_plain_answer(monitor, registry, model):
    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", monitor.console_port, timeout=60)
        headers = {"Content-Type": headers.pop("kind", "application/json"), **headers}
        connection.request("GET" if body is None else "POST", path, body, headers)
        with connection.getresponse() as response:
            assert response.headers["Content-Security-Policy"].startswith("default-src 'self'")
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            return response.status, json.loads(response.read())

    assert ask("/api/explain", '{"text": "a"}') == (503, {"error": "No model is loaded yet."})
    registry.publish(model)
    wait_until(lambda: ask("/api/explain", '{"text": "a"}')[0] == 200)
    assert ask("/api/explain", '{"text": "!!!"}')[1]["reason"]
    assert ask("/api/explain", '{"text": "央行降准\\ud83d"}'.encode())[1]["label"] in model.labels
    assert ask("/api/explain", '{"text": {}}')[0] == 400
    assert ask("/api/explain", json.dumps({"text": "a" * 5_000_000}))[0] == 413
    assert ask("/api/explain", iter([b" " * 2**20] * 3))[0] == 413  # in chunks, of no stated length
    assert ask("/api/explain", '{"text": "a"}', kind="text/plain")[0] == 415
    assert ask("/api/state?window=7d")[0] == 400
    assert ask("/api/state", "{}")[0] == ask("/../app.py")[0] == 404
    assert ask("/api/state", Host="rebound.example:8080")[0] == 403
    assert ask("/api/state", Host="localhost:8080")[0] == ask("/api/state", Host="[::1]")[0] == 200


def test_the_page_shows_each_task_apart(page, monitor, registry, model, weak_model):
    browser, see = page.browser, page.see
    registry.publish(model)
    browser.get(f"http://127.0.0.1:{monitor.console_port}/")
    see("#models", model.version[:8])
    choice = browser.find_element("css selector", "[name=task]")
    assert not choice.is_displayed()
    publish_task(registry, "mood", weak_model)
    see("[name=task]", "mood")
    Select(choice).select_by_value("mood")
    see("#models", weak_model.version[:8])
    assert model.version[:8] not in browser.find_element("css selector", "#models").text

    def explained_by():
        address = f"http://127.0.0.1:{monitor.console_port}/api/explain?task=mood"
        script = """return fetch(arguments[0], {method: "POST", body: '{"text": "股市"}',
            headers: {"Content-Type": "application/json"}}).then((r) => r.json())"""
        return browser.execute_script(script, address).get("model")

    browser.set_script_timeout(300)  # the first explanation may compile its kernels
    assert wait_until(explained_by) == weak_model.version
