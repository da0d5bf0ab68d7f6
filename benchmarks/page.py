"""How long an edit takes to show on the page, from the keystroke to the painted derivation, in headless Chromium.

Each edit puts a new factor into a bundled problem's loss, so that all of it is derived and checked again.
"""

import re
import shutil
import sys
from statistics import median
from threading import Thread

from playwright.sync_api import sync_playwright

from derive import catalog
from derive.serve.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
EDITS = 5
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
    return [re.sub(definition, rf"\g<1>{factor} * ", text, count=1) for factor in range(3, 4 + EDITS)] if loss else []


def seconds(page, text):
    taken, mistake = page.evaluate(EDIT, text)
    assert not mistake, mistake
    return taken


def main(names):
    with Server(0) as server, sync_playwright() as playwright:
        Thread(target=server.run, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(server.url)
        times = {}
        for name in filter(edits, names):
            times[name] = median([seconds(page, text) for text in edits(name)][1:])
            print(f"{name:28}{times[name]:5.2f} s", flush=True)
        print(f"{'median':28}{median(times.values()):5.2f} s")
        server.stop()


if __name__ == "__main__":
    main(sys.argv[1:] or catalog.names())
