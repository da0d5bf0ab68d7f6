"""How long an edit takes to show on the page, from the keystroke to the painted derivation, in headless Chromium.

Each edit puts a new factor into a bundled problem's loss, so that all of it is derived and checked again. The wait
is wall time, which a busy machine stretches. Its two main parts are also given in CPU time, which it doesn't.
"""

import re
import shutil
import sys
import time
from statistics import median
from threading import Thread

from playwright.sync_api import sync_playwright

from derive import catalog
from derive.serve.jobs import Job, answer
from derive.serve.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
EDITS = 3
EDIT = """async (text) => {
    const area = document.getElementById("text"), answer = document.getElementById("answer");
    const start = performance.now();
    area.value = text;
    area.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame); while (answer.ariaBusy === "true");
    await new Promise((painted) => setTimeout(painted));
    return [(performance.now() - start) / 1000, document.getElementById("message").textContent];
}"""


def edits(name):
    text = re.sub(r"(?ms)^assert.*?(?=^\S|\Z)", "", catalog.find(name).read_text("utf-8"))  # they would turn false
    loss = re.search(r"(?m)^m\w+ize (\w+)", text)
    definition = loss and rf"(?m)^({loss[1]}\b[^=]*= )"
    return [re.sub(definition, rf"\g<1>{factor} * ", text, count=1) for factor in range(3, 3 + EDITS)] if loss else []


def measure(page, devtools, text):
    """Seconds of waiting, of a worker's CPU, and of the browser's."""

    def browser_time():
        return next(
            m["value"] for m in devtools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
        )

    before = browser_time()
    wait, mistake = page.evaluate(EDIT, text)
    assert not mistake, mistake
    browser, start = browser_time() - before, time.process_time()
    answer(Job(text))
    return wait, time.process_time() - start, browser


def report(name, rows):
    medians = [median(column) for column in zip(*rows, strict=True)]
    print(f"{name:24}", *(f"{seconds:8.2f}" for seconds in medians), flush=True)
    return medians


def main(names):
    with Server(0) as server, sync_playwright() as playwright:
        Thread(target=server.run, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(server.url)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        print(f"{'seconds':24}     wait   worker  browser")
        rows = [report(name, [measure(page, devtools, text) for text in edits(name)]) for name in filter(edits, names)]
        report("median", rows)
        server.stop()


if __name__ == "__main__":
    main(sys.argv[1:] or catalog.names())
