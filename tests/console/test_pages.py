"""What each page shows."""

import json
import re

import pytest
from harness import Server, cluster, placement
from playwright.sync_api import expect


def tile(page, name):
    return page.locator(f'.tiles a[href="#/cluster/{name}"]')


@pytest.mark.parametrize(
    ("path", "texts"),
    [
        ("", ["1 workload has lost every target", "power failure", "1 move waiting for approval", "shop/cart leaves"]),
        ("fleet", ["8 targets", "Evicting 3", "0 of 2 ready"]),
        ("workloads?show=unsatisfied", ["shop/web", "No target", "default/late"]),
        ("workload/shop/cart", ["leaves in ", "Label selector −2", "Steady 100", "Needs region=eu but has region=us"]),
        ("workload/default/late", ["Number 1 of 1 waiting in vision"]),
        ("cluster/frankfurt", ["Evicting", "outage:NoSelect set", "shop/cart", "0 of 64"]),
        ("node/a1", ["8 of 8", "default/pretrain"]),
        ("queues", ["lab Cohort", "32 of 16", "borrows 16", "1 waiting", "default/late"]),
        ("timeline", ["Next moves", "shop/cart leaves frankfurt, paris"]),
        ("what-if?selector=region%3Dus&action=delete", ["would leave a target", "bank/ledger"]),
    ],
)
def test_a_page_shows_its_facts_accessibly_and_fits_a_phone(page, troubled, check_accessibility, path, texts):
    page.goto(troubled.url(path))
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text)
    check_accessibility()
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_empty_fleet_and_a_wrong_address_say_so(page, tmp_path):
    server = Server(tmp_path)
    try:
        for path, text in [
            ("", "The fleet is empty"),
            ("fleet", "No targets"),
            ("workloads", "No workloads"),
            ("queues", "No queues"),
            ("timeline", "No targets"),
            ("cluster/atlantis", "There is no cluster atlantis"),
            ("workload/shop/nothing", "There is no placement, pod or Job named shop/nothing"),
            ("fleet?selector=a%3D%3D%3Db", "Selector"),
            ("constructor", "The console has no such page"),
        ]:
            page.goto(server.url(path))
            expect(page.get_by_role("main")).to_contain_text(text)
    finally:
        server.kill()


def test_the_maps_address_brings_back_its_grouping_and_its_filter(page, troubled):
    page.goto(troubled.url("fleet"))
    page.get_by_label("Group by").select_option("name")
    page.get_by_label("State").select_option("evicting")
    page.reload()
    expect(page.locator(".group-title strong")).to_have_text(["frankfurt", "ohio", "paris"])


def test_the_timeline_redraws_the_map_for_the_past_and_the_future(page, server):
    toleration = {"key": "outage", "operator": "Exists", "tolerationSeconds": 240}
    server.apply([placement("shop", "web", "eu", tolerations=[toleration])])
    server.taint("name=frankfurt", "outage")
    page.goto(server.url("timeline"))
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Evicting, 1 workload")

    page.get_by_role("slider").press("End")
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Evicting, 0 workloads")
    expect(page).to_have_url(re.compile("at="))
    page.reload()
    expect(tile(page, "paris")).to_have_accessible_name("cluster paris: Ready, 1 workload")

    page.get_by_role("slider").press("Home")
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Not yet created, 0 workloads")
    page.get_by_role("button", name="Next move").click()
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Ready, 1 workload")


def test_the_timeline_shows_a_taint_that_has_since_been_removed(page, server):
    server.taint("name=frankfurt", "outage")
    during = server.call("SchedulerService/GetStatus")["time"]
    page.goto(server.url("timeline"))
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Evicting, 0 workloads")
    server.call("FleetService/RemoveTaint", {"kind": "ManagedCluster", "names": ["frankfurt"], "key": "outage"})
    page.goto(server.url("timeline?span=120"))
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Ready, 0 workloads")
    page.goto(server.url(f"timeline?at={during}"))
    expect(tile(page, "frankfurt")).to_have_accessible_name("cluster frankfurt: Evicting, 0 workloads")


def test_what_if_shows_only_the_changes_own_effects_and_stores_nothing(page, troubled):
    revision = troubled.call("SchedulerService/GetStatus")["revision"]
    main, preview = page.get_by_role("main"), page.get_by_role("button", name="Preview")
    page.goto(troubled.url("what-if"))
    page.get_by_label("Names").fill("oregon")
    page.get_by_role("textbox", name="Taint").fill("drain")
    preview.click()
    expect(main).to_contain_text("Write the taint as key:Effect")

    page.get_by_role("textbox", name="Taint").fill("drain:NoSelect")
    preview.click()
    expect(main).to_contain_text("bank/ledger")
    expect(main).not_to_contain_text("shop/cart")

    page.get_by_label("Change").select_option("apply")
    page.get_by_role("textbox", name="Manifests").fill(json.dumps(cluster("madrid", region="eu")))
    preview.click()
    expect(main).to_contain_text("shop/web gets madrid")
    assert troubled.call("SchedulerService/GetStatus")["revision"] == revision
