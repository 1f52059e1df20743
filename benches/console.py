"""Measures the console on a fleet of 5,000 clusters and 50,000 placements. docs/console.md says how to run it."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import Server, binding, cluster, launch, new_page, placement
from playwright.sync_api import Page, sync_playwright

CLUSTERS, PLACEMENTS, REGIONS = 5_000, 50_000, 50
WRITERS, WRITE_SECONDS, ROUNDS = 4, 8, 7

NEXT_FRAME = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
# Each step lasts until the frame that shows it has been painted.
DRAG = f"""async (slider) => {{
  const times = [];
  for (let position = -300; position <= 300; position += 5) {{
    const began = performance.now();
    slider.value = position;
    slider.dispatchEvent(new Event("input"));
    await {NEXT_FRAME};
    times.push(performance.now() - began);
  }}
  return times;
}}"""


def load(server: Server) -> None:
    server.apply([binding("shop"), *(cluster(f"c{it}", region=f"r{it % REGIONS}") for it in range(CLUSTERS))])
    for first in range(0, PLACEMENTS, 2_500):
        batch = []
        for index in range(first, first + 2_500):
            toleration = {"key": "outage", "operator": "Exists", "tolerationSeconds": 60 + index % 7 * 35}
            batch.append(placement("shop", f"p{index}", f"r{index % REGIONS}", tolerations=[toleration]))
        server.apply(batch)
    # The timeline then has a thousand evictions to come.
    server.taint("region=r0", "outage")


def millis(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return 1000 * (time.monotonic() - began)


def report(what: str, figures: list[float], unit: str = "ms") -> None:
    print(f"{what}: median {statistics.median(figures):.0f} {unit}, {min(figures):.0f} to {max(figures):.0f}", flush=True)


def draw(page: Page, url: str) -> None:
    page.goto(url)
    page.wait_for_function("() => document.querySelector('#connection').textContent === 'Live'")
    page.evaluate(NEXT_FRAME)


def writes_per_second(server: Server) -> float:
    """Each write moves a placement to another region, so the fleet keeps its size."""
    end = time.monotonic() + WRITE_SECONDS

    def write(writer: int) -> int:
        counts = itertools.count()
        while time.monotonic() < end:
            server.apply([placement("shop", f"moving-{writer}", f"r{1 + next(counts) % 2}")])
        return next(counts)

    with ThreadPoolExecutor(WRITERS) as pool:
        return sum(pool.map(write, range(WRITERS))) / WRITE_SECONDS


def measure(server: Server, page: Page) -> None:
    report("GetStatus", [millis(lambda: server.call("SchedulerService/GetStatus")) for _ in range(20)])
    for path in ["", "fleet", "workload/shop/p0", "timeline"]:
        times = []
        for _ in range(ROUNDS):
            page.goto("about:blank")
            times.append(millis(partial(draw, page, server.url(path))))
        report(f"Load and draw #/{path}", times)
    report("A step of the slider", page.get_by_role("slider").evaluate(DRAG))

    rates: dict[str | None, list[float]] = {None: [], "": [], "fleet": []}
    for _, shown in itertools.product(range(ROUNDS), rates):
        page.goto("about:blank")
        if shown is not None:
            draw(page, server.url(shown))
        rates[shown].append(writes_per_second(server))
    for shown, figures in rates.items():
        report("Writes with no console" if shown is None else f"Writes with #/{shown} open", figures, "a second")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(Path(folder))
        try:
            load(server)
            measure(server, new_page(launch(playwright), viewport={"width": 1400, "height": 900}))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
