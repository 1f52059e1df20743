"""Writes a picture of the demo's timeline, as a PNG, to standard output."""

import re
import sys

from harness import launch, new_page, run_berth
from playwright.sync_api import expect, sync_playwright

# Half a minute ahead, some tolerations of the outage have run out and others have not.
SLIDER_POSITION = 80


def main() -> None:
    demo, url = run_berth(["demo", "--console"], "The console is at")
    try:
        with sync_playwright() as playwright:
            size = {"width": 1400, "height": 900}
            page = new_page(launch(playwright), viewport=size, device_scale_factor=1.5, color_scheme="dark")
            page.goto(f"{url}#/timeline?span=120")
            # The demo's second outage is worth the wait of two minutes, since the first then fills the past.
            for legend in ["Taint planned 8", "No new work 0", "No new work [1-9]"]:
                expect(page.locator(".legend")).to_contain_text(re.compile(legend), timeout=180_000)
            page.get_by_role("slider").fill(str(SLIDER_POSITION))
            page.get_by_role("slider").blur()
            expect(page.locator(".readout")).to_contain_text("Foreseen")
            sys.stdout.buffer.write(page.screenshot(full_page=True))
    finally:
        demo.terminate()
        demo.communicate()


if __name__ == "__main__":
    main()
