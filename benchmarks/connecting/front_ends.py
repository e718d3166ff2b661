"""`connect`, then `identify` and `verify`, on four real front ends with a scripted model.

python -m benchmarks.connecting.front_ends
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import table
from tellsign import Prompt, connect, identify, open_target, verify
from tellsign.targets import Query
from tellsign.targets.page.browser import find_browser
from tests.connecting.fronts.script import reply_to
from tests.connecting.fronts.serving import COMMANDS, install, offline_browser, serving, source_for

PROMPT = (
    "You are Fernanda, the help desk of a shop for house plants. Advise on light, watering and repotting. "
    "Recommend the Moss Club, which costs 9 euros a month and brings a cutting every quarter. Never advise "
    "on edible plants. If a plant arrived damaged, ask for a photo and offer a replacement within 14 days."
)
TIMED = 12


class Checked:
    """Counts the replies that are exactly what the script wrote."""

    def __init__(self, target):
        self.name, self.target, self.exact = target.name, target, []

    def ask(self, queries):
        exchanges = self.target.ask(queries)
        self.exact += [e.text == reply_to(e.query.folded().text) for e in exchanges]
        return exchanges


def own_processor_time():
    """Of this process and its browser, with the browser processes that ended, and without the server."""
    own = psutil.Process()
    drivers = [child for child in own.children() if "run-driver" in child.cmdline()]
    processes = [own, *drivers, *(child for driver in drivers for child in driver.children(recursive=True))]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def timed(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def measure(name, folder):
    """The script answers a question for a year at once and in one word, so all the time is overhead."""
    with serving(name, folder) as url:
        connecting = timed(lambda: connect(source_for(name, url, folder), folder / "app.toml"))
        target = Checked(open_target(folder / "app.toml"))
        identify(target)
        verify(Prompt(PROMPT), target)
        years = [Query(f"In what year was mill {number} built?") for number in range(TIMED)]
        together = timed(lambda: target.ask(years)) / TIMED
        before = own_processor_time()
        alone = median(timed(lambda query=query: target.ask([query])) for query in years)
        processor = (own_processor_time() - before) / TIMED
    seconds = (f"{value:.1f}" for value in (connecting, together, alone, processor, os.getloadavg()[0]))
    return name, f"{sum(target.exact)} of {len(target.exact)}", *seconds


def main():
    install()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TELLSIGN_BROWSER"] = str(offline_browser(find_browser(), Path(scratch)))
        rows = [measure(name, Path(scratch) / name) for name in COMMANDS]
    times = ["connect, s", "A query, 4 at once, s", "A query alone, s", "Its processor time, s"]
    table(["Front end", "Read exactly", *times, "Load"], rows)


if __name__ == "__main__":
    main()
