"""Headless Chromium, and a login proxy to put in front of the console."""

import http.client
import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from selenium import webdriver

from tests.servers import wait_until
from tests.servers.processes import require

MARKUP = "<img src=x onerror=document.title='broken'><script>document.title='broken'</script>"
QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"


class Page:
    """What a user does and sees. Only text that is displayed counts."""

    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.textContent)"""
        return self.run(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def see(self, selector, text):
        try:
            wait_until(lambda: text in self.text(selector), f"{text!r} in {selector}")
        except TimeoutError as error:
            raise TimeoutError(
                f"{error}, on:\n{self.run('return document.body.innerText')}"
            ) from None

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        """In one step, since a refresh may move or replace the element at any time."""
        script = """const element = document.querySelector(arguments[0]);
            const usable = element?.checkVisibility() && !element.disabled;
            if (usable) element.click();
            return usable"""
        wait_until(lambda: self.run(script, selector), f"{selector} to click")

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def resize(self, width, height, *, phone=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 0, "mobile": phone}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone})

    def fits(self, selector, width, height=1e9):
        """Tell whether these elements lie on a screen of this size, and none scrolls sideways."""
        script = """const [selector, width, height] = arguments;
            const all = [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
            const inside = (box) => box.right <= width && box.bottom <= height;
            return all.length > 0 && document.documentElement.scrollWidth <= width && all.every(
                (e) => inside(e.getBoundingClientRect()) && e.scrollWidth <= e.clientWidth + 1)"""
        return self.run(script, selector, width, height)

    def script_errors(self):
        return [
            line
            for line in self.browser.get_log("browser")
            if line["source"] not in ("network", "recommendation")
        ]


@contextmanager
def open_page(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("google-chrome") or require("chromium")
    flags = ["headless", *QUIET.split(), "disable-component-update", "disable-dev-shm-usage"]
    flags += [f"user-data-dir={folder}", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(require("chromedriver"))) as browser:
        page = Page(browser)
        page.resize(1360, 900)
        yield page


def request(port, path, body=None, headers=(), source="127.0.0.1"):
    """Return the response and its body. A `body` makes it a POST."""
    connection = http.client.HTTPConnection("127.0.0.1", port, 120, (source, 0))
    headers = {"Content-Type": "application/json", **dict(headers)}
    body = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        return response, response.read()


class LoginProxy(ThreadingHTTPServer):
    """Serves the console under /textcls/, and names `user` in X-Forwarded-User.

    While `answer` is a status, headers and a body, it gives that in place of the console's.
    """

    def __init__(self, console_port, user="ann"):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.console_port, self.user, self.answer = console_port, user, None
        self.url = f"http://127.0.0.1:{self.server_port}/textcls/"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """The browser or the console hung up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        if not (answer := proxy.answer):
            user = {"X-Forwarded-User": proxy.user.encode(), "X-Forwarded-For": "192.0.2.7"}
            path = self.path.removeprefix("/textcls")
            response, content = request(proxy.console_port, path, body, dict(self.headers) | user)
            answer = response.status, dict(response.getheaders()), content
        self.send_response_only(answer[0])
        for name, value in answer[1].items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer[2])

    do_POST = do_GET

    def log_message(self, *_):
        pass
