"""The console of a real monitor, in headless Chromium."""

import http.client
import json

import pytest
from selenium.webdriver.support.select import Select

from tests.browsing import MARKUP
from tests.corpora import sample_rows, train_fast
from tests.pipeline import Pipeline
from tests.servers import free_port, wait_until
from tests.workers.monitor.joining import label
from workers.store.tasks import publish_task


@pytest.fixture
def browser(page):
    return page.browser


@pytest.fixture
def pipeline(stack, kafka):
    return Pipeline(kafka, stack.namespace, partitions=1)


@pytest.fixture
def monitor(stack, pipeline):
    port = free_port()
    monitor = stack.start("monitor", "--console-port", port).wait_ready()
    monitor.console_port = port
    return monitor


def test_the_page_shows_live_figures_and_explains_a_text(
    browser, monitor, pipeline, registry, weak_model
):
    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return browser.execute_script(script, selector)

    def see(selector, text):
        wait_until(lambda: text in "".join(texts(selector)), f"{text!r} in {selector}")

    def click(selector):
        browser.find_element("css selector", selector).click()

    origin = f"http://127.0.0.1:{monitor.console_port}/"
    browser.get(origin)
    see("#models", "No model is published")
    see("#view [name=model]", "Active model")
    see("#accuracy", "– no verdicts yet")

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
        *(MARKUP, "50.0%", "100.0%", "66.7%", "10"),
        *("财经", "100.0%", "75.0%", "85.7%", "40"),
    ]
    assert texts("#confusion tbody td") == ["10", "·", "10", "30"]
    see("#warnings", "90.0% estimated accuracy")
    see("#models", f"{model.version}active")
    see("#rollout", "Significantly worse")
    see("#rollout", "−80.0 points")
    see("#rollout", "the models disagree on 100.0% of 30 documents")
    wait_until(lambda: texts("#chart span") and texts("#chart span")[1] != "peak 1", "throughput")

    click("label:has([value=audit])")
    see("#accuracy", "100.0% of 5 verdicts")
    click(f"option[value='{weak_model.version}']")
    see("#classes", "No verdicts")

    sport = next(row for row in rows if row["label"] == MARKUP)
    browser.find_element("name", "text").send_keys(sport["title"] + sport["text"] + MARKUP)
    click("#try button")
    see("#explanation .figure", MARKUP)
    assert texts("#explanation .terms.right span")

    assert browser.title == "textcls"
    assert texts("main img, main script") == []
    fetched = "return performance.getEntriesByType('resource').map((entry) => entry.name)"
    assert all(url.startswith(origin) for url in browser.execute_script(fetched))
    assert browser.get_log("browser") == []

    monitor.stop()
    see("#servers", "The monitor is unreachable")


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


def test_the_page_shows_each_task_apart(browser, monitor, registry, model, weak_model):
    def see(selector, text):
        wait_until(lambda: text in browser.find_element("css selector", selector).text, text)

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
