"""The console while the fleet, or the replica, changes under it."""

from playwright.sync_api import expect


def test_a_taint_arrives_without_a_reload_and_keeps_the_focus(page, server):
    page.goto(server.url("fleet"))
    paris = page.get_by_role("link", name="cluster paris")
    expect(paris).to_have_accessible_name("cluster paris: Ready, 0 workloads")
    paris.focus()
    server.taint("name=frankfurt", "outage")
    expect(page.get_by_role("link", name="cluster frankfurt: Evicting, 0 workloads")).to_be_visible()
    expect(paris).to_have_accessible_name("cluster paris: Ready, 1 workload")
    expect(paris).to_be_focused()


def test_a_replica_goes_away_and_comes_back(page, server):
    page.goto(server.url())
    title, connection = page.get_by_role("heading", level=1), page.get_by_role("status")
    expect(connection).to_have_text("Live")

    server.kill()
    expect(connection).to_have_text("Disconnected")
    expect(page.get_by_role("alert")).to_contain_text("This is the fleet as of")
    expect(title).to_have_text("Every workload is satisfied")

    server.start()
    server.taint("region=eu", "outage")
    expect(title).to_have_text("1 workload has lost every target")
    expect(connection).to_have_text("Live")
    expect(page.locator("#banner")).to_be_empty()


def test_a_stale_answer_is_called_stale(page, server):
    # A replica on SQLite cannot lose its store, so the flag is set on the way.
    page.route("**/GetStatus", lambda route: route.fulfill(json=route.fetch().json() | {"stale": True}))
    page.goto(server.url())
    expect(page.get_by_role("status")).to_have_text("Stale")
    expect(page.get_by_role("alert")).to_contain_text("cannot reach its store")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.get_by_role("status")).to_have_text("Live")


def test_the_watch_never_asks_for_a_snapshot_of_the_decisions(page, server):
    watches = []
    page.on("request", lambda request: "Watch" in request.url and watches.append(request.post_data_buffer))
    with page.expect_request(lambda request: "Watch" in request.url and b"cursor" in request.post_data_buffer):
        page.goto(server.url())
    assert [watch[5:] for watch in watches if b"cursor" not in watch] == [b'{"selector":"berth,!berth"}']
