"""Writes a picture of the demo's timeline, as a PNG, to standard output."""

import sys

from harness import launch, new_page, run_berth
from playwright.sync_api import expect, sync_playwright

# By then some tolerations of the demo's first outage have run out, and others have not.
SECONDS_AHEAD = 50


def main() -> None:
    demo, url = run_berth(["demo", "--console"], "The console is at")
    try:
        with sync_playwright() as playwright:
            size = {"width": 1400, "height": 900}
            page = new_page(launch(playwright), viewport=size, device_scale_factor=1.5, color_scheme="dark")
            page.goto(f"{url}#/timeline")
            expect(page.locator(".tiles .cordoned").first).to_be_visible(timeout=60_000)
            page.get_by_role("slider").fill(str(SECONDS_AHEAD))
            page.get_by_role("slider").blur()
            expect(page.locator(".readout")).to_contain_text("Foreseen")
            sys.stdout.buffer.write(page.screenshot())
    finally:
        demo.terminate()
        demo.communicate()


if __name__ == "__main__":
    main()
