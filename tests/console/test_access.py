"""Tokens, what a limited caller sees, and text that looks like markup."""

from urllib.parse import quote

from harness import placement, token_of
from playwright.sync_api import expect

CALLERS = [{"name": "ops", "role": "admin"}, {"name": "shop", "role": "viewer", "namespaces": ["shop"]}]
MARKUP = '<img src=x onerror=alert(1)><b>"&amp;'


def test_a_token_is_asked_for_kept_in_the_tab_and_forgotten(page, serve, sign_in, check_accessibility):
    server = serve(CALLERS)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(server.url("cluster/paris"))
    sign_in("stranger")
    expect(page.get_by_role("main")).to_contain_text("Berth does not know that token")
    check_accessibility()

    title = page.get_by_role("heading", level=1)
    sign_in("ops")
    expect(title).to_have_text("paris Ready")
    page.reload()
    expect(title).to_have_text("paris Ready")
    assert not any(token_of("ops") in address for address in [*addresses, page.url])
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    page.get_by_role("button", name="Sign out").click()
    expect(title).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_caller_limited_to_one_namespace_sees_nothing_of_another(page, serve, sign_in):
    server = serve(CALLERS)
    server.apply([placement("bank", "vault", "eu", numberOfClusters=2)], reason="for the bank")
    page.goto(server.url())
    sign_in("shop")
    main = page.get_by_role("main")
    expect(main).to_contain_text("1 workload on 4 clusters")
    server.taint("region=eu", "outage")
    expect(main).to_contain_text("1 workload has lost every target")

    for path in ["workloads", "cluster/frankfurt", "timeline?at=2000-01-01T00:00:00Z", "workload/shop/web", ""]:
        page.goto(server.url(path))
        expect(main).to_contain_text("shop/web")
        expect(page.locator(".loading")).to_have_count(0)
        assert "bank" not in page.content() and "vault" not in page.content(), path

    page.get_by_role("button", name="Preview removing the taint").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 gain a target")
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("viewer")

    page.goto(server.url("workload/bank/vault"))
    expect(main.locator(".note.bad")).to_contain_text("namespace")


def test_markup_in_names_labels_and_reasons_is_shown_as_text(page, serve, sign_in):
    server = serve([{"name": f"actor {MARKUP}", "role": "admin"}])
    server.taint("region=eu", "outage", f"reason {MARKUP}")

    # Berth refuses such names and labels, so they are put into its answers on the way.
    def spoil(route):
        escaped = MARKUP.replace('"', '\\"')
        text = route.fetch().text().replace('"oregon"', f'"name {escaped}"').replace('"us"', f'"label {escaped}"')
        route.fulfill(body=text, content_type="application/json")

    page.route("**/ListTargets", spoil)
    page.goto(server.url())
    sign_in(f"actor {MARKUP}")
    for path, text in [
        ("", f"by actor {MARKUP}: “reason {MARKUP}”"),
        ("fleet", f"name {MARKUP}"),
        ("cluster/ohio", f"region=label {MARKUP}"),
        ("cluster/paris", f"reason {MARKUP}"),
        ("workload/shop/web", f"reason {MARKUP}"),
        ("timeline?at=2000-01-01T00:00:00Z", f"label {MARKUP}"),
        (f"what-if?action=delete&names={quote('<b>bold</b>')}", "<b>bold</b>"),
    ]:
        page.goto(server.url(path))
        expect(page.get_by_role("main")).to_contain_text(text)
        expect(page.locator("main img, main b")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
