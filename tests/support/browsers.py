"""A tab in Chromium or in Firefox, behind the few gestures that both can make.

Playwright drives Chromium. It needs its own build of Firefox, so Debian's is driven by WebDriver
BiDi. A point is (x, y) in the window; a stroke is the points that a pointer passes through.
"""

import itertools
import json
import re
import subprocess
import time

import numpy as np
import pytest

from tests.support.programs import program

LAPTOP, PHONE = (1280, 720), (390, 750)
_CHROMIUM_OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
]
# Starting a renderer costs more than most tests do.
_CHROMIUM_THRIFT = ["--process-per-site", "--disable-site-isolation-trials", "--in-process-gpu"]
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
    "general.smoothScroll": False,
}
_WEBDRIVER_KEYS = {"Home": "\ue011", "End": "\ue010", "ArrowLeft": "\ue012", "ArrowDown": "\ue015"}
# Now and then a headless Firefox draws no frame for a new page, so the wait has an end.
_NEXT_FRAME = """new Promise((done) => {
  requestAnimationFrame(() => requestAnimationFrame(done));
  setTimeout(done, 5000);
})"""


def launch_chromium(playwright):
    return playwright.chromium.launch(
        executable_path=program("chromium"), args=_CHROMIUM_OFFLINE + _CHROMIUM_THRIFT
    )


def stroke(start, end, steps=6):
    return np.linspace(start, end, steps + 1).round().astype(int).tolist()


class Tab:
    """`faults` gathers what the page logs or throws, and in Chromium what it requests."""

    def open(self, url, size=LAPTOP):
        self.resize(size)
        self.go(url)
        self.settle()
        return self

    def settle(self):
        self.run(_NEXT_FRAME)

    def wait_for(self, expression):
        for _ in range(400):
            if found := self.run(expression):
                return found
            time.sleep(0.05)
        raise TimeoutError(expression)

    def each(self, selector, expression):
        """The expression's value for each element `e`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return self.texts(selector)[0]

    def cells(self, table):
        return self.each(f"{table} tbody tr", "[...e.cells].map((cell) => cell.textContent)")

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def middle(self, selector):
        box = self.box(selector)
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def show(self, selector, block="center"):
        self.run(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: '{block}'}})"
        )
        self.settle()

    def click(self, selector):
        self.show(selector, "nearest")
        self.click_at(self.middle(selector))


class ChromiumTab(Tab):
    def __init__(self, browser):
        self.page, self.faults = browser.new_page(has_touch=True), []
        self._devtools = self.page.context.new_cdp_session(self.page)
        for event in ("console", "pageerror", "dialog"):
            self.page.on(event, lambda fault: self.faults.append(str(fault)))
        self.page.on(
            "request", lambda sent: sent.url.startswith("file:") or self.faults.append(sent.url)
        )
        self.go, self.run, self.key = self.page.goto, self.page.evaluate, self.page.keyboard.press

    def close(self):
        self.page.close()

    def resize(self, size):
        self.page.set_viewport_size({"width": size[0], "height": size[1]})

    def hover(self, point):
        self.page.mouse.move(*point)

    def click_at(self, point, count=1):
        self.page.mouse.click(*point, click_count=count)

    def drag(self, points):
        self.hover(points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.hover(point)
        self.page.mouse.up()

    def touch(self, *strokes):
        def send(kind, points):
            fingers = [{"id": i, "x": x, "y": y} for i, (x, y) in enumerate(points)]
            self._devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

        for step, points in enumerate(zip(*strokes, strict=True)):
            send("touchMove" if step else "touchStart", points)
        send("touchEnd", [])
        self.settle()


class FirefoxTab(Tab):
    def __init__(self, profile):
        firefox = program("firefox-esr")
        create_connection = pytest.importorskip("websocket").create_connection

        preferences = (f'user_pref("{k}", {json.dumps(v)});' for k, v in _FIREFOX_OFFLINE.items())
        (profile / "user.js").write_text("\n".join(preferences))
        command = [firefox, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
        log = profile / "log"
        with log.open("w") as stream:
            self._process = subprocess.Popen(command, stdout=stream, stderr=stream)
        while not (address := re.search(r"ws://127\.0\.0\.1:\d+(?=\s)", log.read_text())):
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.1)
        self._socket = create_connection(f"{address[0]}/session", 120, suppress_origin=True)
        self._numbers, self.faults = itertools.count(), []
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self._send("session.subscribe", events=["log.entryAdded"], contexts=[self._context])

    def close(self):
        self._socket.close()
        self._process.terminate()
        self._process.wait()

    def go(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def resize(self, size):
        viewport = {"width": size[0], "height": size[1]}
        self._send("browsingContext.setViewport", context=self._context, viewport=viewport)

    def run(self, expression):
        answer = self._send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify((await ({expression})) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def key(self, name):
        steps = [{"type": kind, "value": _WEBDRIVER_KEYS[name]} for kind in ("keyDown", "keyUp")]
        self._perform({"type": "key", "id": "keys", "actions": steps})

    def hover(self, point):
        self._perform(_pointer("mouse", _moves([point])))

    def click_at(self, point, count=1):
        self._perform(_pointer("mouse", _moves([point]) + [_DOWN, _UP] * count))
        self._send("input.releaseActions", context=self._context)  # or the next would count on

    def drag(self, points):
        self._perform(_pointer("mouse", _pressed(points)))

    def touch(self, *strokes):
        self._perform(*(_pointer("touch", _pressed(s), i) for i, s in enumerate(strokes)))
        self.settle()

    def _perform(self, *sources):
        self._send("input.performActions", context=self._context, actions=sources)

    def _send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != number:
            if message["type"] == "event":  # or else the late answer to a test that has failed
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


_DOWN, _UP = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))


def _moves(points):
    return [{"type": "pointerMove", "x": x, "y": y} for x, y in points]


def _pressed(points):
    return [*_moves(points[:1]), _DOWN, *_moves(points[1:]), _UP]


def _pointer(kind, actions, number=0):
    parameters = {"pointerType": kind}
    return {
        "type": "pointer",
        "id": f"{kind} {number}",
        "parameters": parameters,
        "actions": actions,
    }
