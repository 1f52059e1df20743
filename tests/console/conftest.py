from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from harness import Server, binding, cluster, launch, new_page, placement, token_of
from playwright.sync_api import expect, sync_playwright

EXAMPLES = Path(__file__).parents[2] / "examples"

# Only a test that fails waits this long.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """A page on which an uncaught error, or a breach of the Content-Security-Policy, fails the test."""
    page = new_page(browser, viewport={"width": 1280, "height": 900})
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def serve(tmp_path):
    """Starts a server that has two clusters in each of two regions, and one placement."""
    servers = []

    def serve(callers=None):
        servers.append(Server(tmp_path, callers))
        regions = {"frankfurt": "eu", "paris": "eu", "ohio": "us", "oregon": "us"}
        clusters = [cluster(name, region=region) for name, region in regions.items()]
        servers[-1].apply([*clusters, binding("shop"), binding("bank"), placement("shop", "web", "eu")])
        return servers[-1]

    yield serve
    for server in servers:
        server.kill()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def troubled(server):
    """Something for every page to show: a loss, a countdown, an approval, a cordon, borrowing and a queue."""
    toleration = {"key": "outage", "operator": "Exists", "tolerationSeconds": 240}
    server.apply(
        [
            placement("shop", "cart", "eu", tolerations=[toleration], numberOfClusters=2),
            placement("bank", "ledger", "us", failover={"approval": "Manual"}),
        ]
    )
    for name in ["nodes", "quota", "jobs/pretrain", "jobs/sweep"]:
        server.call("FleetService/Apply", {"manifest": (EXAMPLES / f"gpus/{name}.yaml").read_text()})
    late = (EXAMPLES / "gpus/jobs/sweep.yaml").read_text().replace("name: sweep", "name: late")
    server.call("FleetService/Apply", {"manifest": late})
    server.taint("region=eu", "outage", "power failure")
    server.taint("name=ohio", "upgrade")
    server.taint("name=ohio", "cordon", effect="NoSelectIfNew")
    return server


@pytest.fixture
def sign_in(page):
    def sign_in(caller):
        page.get_by_label("Token").fill(token_of(caller))
        page.keyboard.press("Enter")

    return sign_in


@pytest.fixture
def check_accessibility(page):
    def check():
        for scheme in ["light", "dark"]:
            page.emulate_media(color_scheme=scheme)
            # axe would fetch the style sheets, and a failed fetch would look like the console's.
            results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
            assert results.violations_count == 0, f"{scheme}: {results.generate_report()}"

    return check
