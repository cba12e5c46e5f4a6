"""Headless Chromium on local files, driven through its debugging pipe."""

import base64
import json
import os
import select
import shutil
import subprocess

PATIENCE = 120  # seconds, for each answer
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # which neither root nor most containers can have
    "--no-first-run",
    "--no-startup-window",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]
PAPER_WIDTH, PAPER_HEIGHT = 703, 1031  # A4 within the page's margins, in CSS pixels


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium")
        assert program, "these tests need Debian's chromium"
        # It reads descriptor 3 and writes to 4.
        script = 'exec "$@" 3<&0 4>&1 </dev/null >&2'
        with open(profile / "log", "wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", script, "sh", program, *FLAGS, f"--user-data-dir={profile}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "HOME": str(profile)},
            )
        self.log = profile / "log"
        self.unread, self.events, self.serial, self.session = bytearray(), [], 0, {}

    def __enter__(self):
        try:
            target = self.call("Target.createTarget", url="about:blank")
            self.session = self.call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Page", "Network", "Log"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.stdin.close()  # which tells it to quit
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def receive(self):
        pipe = self.process.stdout.fileno()
        while 0 not in self.unread:
            assert select.select([pipe], [], [], PATIENCE)[0], "chromium does not answer"
            more = os.read(pipe, 1 << 20)
            assert more, f"chromium has ended: {self.log.read_text()}"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        """The parameters of such events since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def emulate(self, width=1100, scheme="light", media="screen"):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=600,
            deviceScaleFactor=1,
            mobile=False,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)

    def open(self, path, **look):
        self.emulate(**look)
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self, selector="html", scale=1):
        """The PNG of an element."""
        clip = self.evaluate(
            f"(r => ({{x: r.x + scrollX, y: r.y + scrollY, width: r.width, height: r.height}}))"
            f"(document.querySelector({json.dumps(selector)}).getBoundingClientRect())"
        )
        shot = self.call(
            "Page.captureScreenshot", clip={**clip, "scale": scale}, captureBeyondViewport=True
        )
        return base64.b64decode(shot["data"])
