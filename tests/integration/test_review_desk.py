"""The review desk of a real monitor, in headless Chromium."""

import json
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.browsing import MARKUP, LoginProxy, request
from tests.corpora import sample_model, sample_rows
from tests.pipeline import Pipeline
from tests.servers import free_port, wait_until
from workers.store.tasks import publish_task

ROWS = sample_rows("test")
ANN, BO = "a" * 16, "b" * 16


@pytest.fixture
def pipeline(stack, kafka):
    return Pipeline(kafka, stack.namespace, partitions=2)


def item(id_, model, row, review="audit", **more):
    said = {"review": review, "predicted": model.labels[0], "confidence": 0.5}
    return {
        "id": id_,
        **said,
        "model": model.version,
        "title": row["title"],
        "text": row["text"],
    } | more


def verdicts(pipeline):
    return {str(each["id"]): each for each in pipeline.messages(pipeline.names.feedback)}


def on_show(page):
    return wait_until(lambda: page.text("#document .about code"), "an item")


def answer(page, *keys):
    """Press keys that finish the item on show, and return its id."""
    shown = on_show(page)
    page.press(*keys)
    wait_until(lambda: page.text("#document .about code") != shown, "the item to go")
    return shown


def test_an_editor_answers_with_one_key(page, stack, pipeline, registry, model):
    many, port = sample_model("many"), free_port()
    registry.publish(model)
    publish_task(registry, "fine", many)
    first = 2**60 + 1  # which JavaScript's numbers would round
    items = [
        item(first + n, model, row, ("audit", "uncertain")[n % 2], title=row["title"] + MARKUP)
        for n, row in enumerate(ROWS[:12])
    ]
    fine = [item(f"f{n}", many, row, task="fine") for n, row in enumerate(ROWS[:4])]
    tagged = sample_model("tagged")
    publish_task(registry, "tags", tagged)
    tags = [item(f"t{n}", tagged, ROWS[n], task="tags", predicted=["财经"]) for n in range(2)]
    pipeline.send([b"not JSON", *items, *fine, *tags], topic=pipeline.names.review)
    pipeline.send([{"id": first, "label": "财经"}], topic=pipeline.names.feedback)
    monitor = stack.start("monitor", "--console-port", port).wait_ready()

    page.browser.get(f"http://127.0.0.1:{port}/desk")
    page.see("#login", "Log in")
    page.find("#login input").send_keys("错误的 token", Keys.ENTER)
    page.see("#alerts", "This token is not valid.")
    assert not page.texts("#document")
    page.browser.get(re.search(r"Review desk: (\S+)", monitor.log)[1])
    page.see("#progress", "11 waiting")  # another tool has answered one
    assert "token" not in page.browser.current_url
    assert MARKUP in page.text("#document h2") and page.texts("#document mark")
    assert len(page.texts("#choices button")) == 6 and page.texts("#choices small")

    expected = {}
    likeliest = page.texts("#choices b")
    expected[answer(page, Keys.ENTER)] = likeliest[0]
    on_show(page)
    likeliest = page.texts("#choices b")
    expected[answer(page, "3")] = likeliest[2]

    # A key that is held down answers nothing; one that an input method hides still counts.
    skipped = on_show(page)
    send = "document.body.dispatchEvent(new KeyboardEvent('keydown', arguments[0]))"
    page.run(send, {"key": "Enter", "code": "Enter", "repeat": True, "bubbles": True})
    assert on_show(page) == skipped
    page.run(send, {"key": "Process", "code": "KeyS", "bubbles": True})
    page.see("#last", "skipped")

    # An answer that is undone once it is sent gives way to the next.
    changed = answer(page, "1")
    page.see("#progress", "3 answered · all sent")
    page.press("u")
    page.see("#document .alert", "is sent already")
    assert on_show(page) == changed
    expected[changed] = page.texts("#choices b")[1]
    answer(page, "2")

    # A reload keeps the answer just given, and the item on show.
    shown = on_show(page)
    page.browser.refresh()
    assert on_show(page) == shown
    page.see("#progress", "7 waiting")

    page.resize(375, 667, phone=True)
    assert page.fits("#document, .commands button, #search", 375, 667)
    expected[shown] = page.texts("#choices b")[1]
    page.click("#choices button:nth-child(2)")
    page.resize(1360, 900)

    Select(page.find("#task")).select_by_value("fine")
    page.see("#document .about code", "f")
    found = on_show(page)
    page.press("/")
    page.see("#found", "and 20 more")
    # The Enter and the digits that an input method takes choose nothing.
    compose = page.browser.execute_cdp_cmd
    page.press("1")
    compose("Input.imeSetComposition", {"text": "keji", "selectionStart": 4, "selectionEnd": 4})
    compose("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "code": "Enter"})
    assert on_show(page) == found and len(page.texts("#found li")) > 20
    compose("Input.insertText", {"text": "７ 科技"})
    assert page.texts("#found li") == ["科技-17", "Propose “1７ 科技” as a new class"]
    expected[answer(page, Keys.ENTER)] = "科技-17"
    # A new class takes more than an Enter.
    found = on_show(page)
    page.press("/", "weather", Keys.ENTER)
    assert on_show(page) == found
    expected[answer(page, Keys.DOWN, Keys.ENTER)] = "weather"

    Select(page.find("#task")).select_by_value("tags")
    page.see("#document .about code", "t")
    ticked, likeliest = page.texts("#choices [aria-pressed=true] b"), page.texts("#choices b")
    assert ticked == likeliest[: len(ticked)] != []
    page.press("/", likeliest[-1], Keys.ENTER)
    expected[answer(page, "4", Keys.ENTER)] = [*ticked, likeliest[-1], likeliest[3]]
    on_show(page)
    page.press(*"123"[: len(page.texts("#choices [aria-pressed=true]"))])
    page.see("#confirm", "Send no tag")
    expected[answer(page, Keys.ENTER)] = []

    page.see("#progress", "all sent")
    sent = verdicts(pipeline)
    assert {id_: each["label"] for id_, each in sent.items()} == expected | {str(first): "财经"}
    for each in items + fine + tags:
        if str(each["id"]) in expected:
            echoed = {
                k: each[k] for k in ("id", "model", "predicted", "review", "task") if k in each
            }
            own = {"label": expected[str(each["id"])], "editor": "owner"}
            assert sent[str(each["id"])] == echoed | own
    # The labels of these documents never came, as if the join had long forgotten them.
    judged = "textcls_overall_verdicts"
    monitor.wait_until(
        lambda: monitor.metric(judged, model=model.version, window="1h", sample="all") == 4
    )

    audited = sum(each["review"] == "audit" for each in items if str(each["id"]) in expected)
    assert monitor.metric(judged, model=model.version, window="1h", sample="audit") == audited > 0

    assert page.browser.title == "textcls review desk" and not page.texts("main img, main script")
    assert page.script_errors() == []
    redis = registry.redis
    held = b"".join(redis.dump(key) or b"" for key in redis.scan_iter("*:desk:*"))
    assert held and b"onerror" not in held

    # The figures of the multi-label model, from those two verdicts.
    page.browser.get(f"http://127.0.0.1:{port}/?task=tags&window=1h")
    page.see("#accuracy", "on 2 verdicts")
    assert page.text("#measure") == "Micro F1" and "Wrongly given" in page.text("#confusion")
    assert page.texts("#models tbody td")[3] == f"{tagged.profile.f1:.1%}"
    page.find("[name=text]").send_keys(ROWS[0]["text"], Keys.CONTROL, Keys.ENTER)
    page.see("#explanation .figure", ROWS[0]["label"])
    page.click("#to-desk")
    page.see("#document", "Nothing waits for you")
    page.click("#logout")
    page.see("#login", "Log in")


def test_a_team_behind_a_login_proxy_loses_no_answer(
    page, stack, kafka, redis_server, pipeline, registry, model
):
    registry.publish(model)
    pipeline.send([item(n, model, ROWS[n]) for n in range(20)], topic=pipeline.names.review)
    port = free_port()
    stack.env |= {
        "TEXTCLS_CONSOLE_PORT": port,
        "TEXTCLS_KAFKA_TIMEOUT": 5,
        "TEXTCLS_STARTUP_TIMEOUT": 300,
        "TEXTCLS_DESK_EDITORS": f"ann:{ANN}\nbo:{BO}",
        "TEXTCLS_DESK_PROXY_HEADER": "X-Forwarded-User",
        "TEXTCLS_DESK_PROXY_FROM": "127.0.0.1",
    }
    monitor = stack.start("monitor").wait_ready()
    assert "Review desk" not in monitor.log

    def visit(editor, headers, **fields):
        body = {"editor": editor, "namespace": stack.namespace, "page": "p", **fields}
        response, content = request(port, "/api/desk/visit", body, headers)
        return response.status, json.loads(content)

    held = wait_until(lambda: visit("bo", {"X-Textcls-Token": BO})[1].get("items"))
    forged = [
        {
            "kind": "answer",
            "receipt": "r",
            "task": "main",
            "ticket": held[0]["ticket"],
            "label": "x",
        }
    ]
    for status, headers in [
        (401, {}),
        (401, {"X-Textcls-Token": BO[:-1]}),
        (409, {"X-Textcls-Token": ANN}),
        (403, {"X-Forwarded-User": "bo", "Sec-Fetch-Site": "cross-site"}),
        (403, {"X-Forwarded-User": "bo", "Sec-Fetch-Site": "same-site"}),
        (415, {"X-Forwarded-User": "bo", "Content-Type": "text/plain"}),
    ]:
        refusal = visit("bo", headers, actions=forged)
        assert (refusal[0], list(refusal[1])) == (status, ["error"])
    assert visit("bo", {"X-Textcls-Token": BO}, actions="none")[0] == 400
    _, reply = visit("bo", {"X-Textcls-Token": BO}, actions=[forged[0] | {"label": "x" * 501}])
    assert "over 500 characters" in reply["refused"]["r"]
    response, figures = request(port, "/api/state")
    assert response.status == 200 and held[0]["title"].encode() not in figures

    with LoginProxy(port, "李雷") as proxy:
        page.browser.get(proxy.url + "desk")
        page.see("#editor", "李雷")
        page.see("#progress", "17 waiting")
        assert on_show(page) not in [each["id"] for each in held]

        # The proxy's session ends: the browser keeps the answer, through a reload.
        proxy.answer = 401, {"Content-Type": "text/html"}, b"<h1>Log in</h1>"
        page.see("#alerts", "status 401")
        answered = [answer(page, "1")]
        page.see("#alerts", "1 answer kept")
        page.browser.refresh()
        proxy.answer = None
        page.browser.refresh()
        page.see("#progress", "16 waiting")
        page.see("#progress", "all sent")

        # Kafka is down: the work goes on, and an answer can still be taken back.
        kafka.stop()
        answered += [answer(page, "1") for _ in range(4)]
        withdrawn = answer(page, "1")
        page.see("#alerts", "Answers can't be sent")
        visit("bo", {"X-Textcls-Token": BO})
        page.press("u")
        assert answer(page, "s") == withdrawn
        page.see("#progress", "11 waiting · 4 answered · 4 to send")

        # Then the monitor dies, and Redis loses all that it held.
        monitor.kill()
        page.see("#alerts", "4 answers kept")
        answered.append(answer(page, "1"))
        redis_server.stop()
        kafka.start()
        redis_server.start()
        registry.redis.connection_pool.disconnect()
        registry.redis.flushall()
        stack.start("monitor").wait_ready()
        page.see("#progress", "5 answered · all sent")

        # What the monitor has taken is sent with no page open.
        answered.append(answer(page, "1"))
        wait_until(
            lambda: (
                registry.redis.hlen(registry.key("desk", "outbox")) or len(verdicts(pipeline)) == 7
            )
        )
        page.browser.get("about:blank")
    wait_until(lambda: len(verdicts(pipeline)) >= 7, interval=0.5)
    assert {i: v["editor"] for i, v in verdicts(pipeline).items()} == dict.fromkeys(
        answered, "李雷"
    )
