"""Approving a move, and undoing a mistake."""

import pytest
from harness import cluster, placement
from playwright.sync_api import expect

ADMINS = [{"name": "on-call", "role": "admin"}, {"name": "mallory", "role": "admin"}]


def test_the_incident_is_found_understood_and_undone_from_the_overview(page, serve, sign_in, check_accessibility):
    server = serve(ADMINS)
    server.apply([placement("shop", f"app-{index}", "eu" if index < 169 else "us") for index in range(299)])
    server.taint("name=oregon", "maintenance", "new disks")
    page.goto(server.url())
    sign_in("on-call")
    title = page.get_by_role("heading", level=1)
    expect(title).to_have_text("Every workload is satisfied")

    server.taint("region=eu", "maintenance", "meant for staging", caller="mallory")
    expect(title).to_have_text("170 workloads have lost every target")
    expect(page.locator(".alarm")).to_contain_text("maintenance:NoSelect, by mallory: “meant for staging”")

    page.get_by_role("link", name="See the fleet just before").click()
    expect(page.locator(".readout")).to_contain_text("170 lost every target")
    expect(page.get_by_role("group", name="eu")).to_contain_text("2 of 2 ready")
    page.go_back()

    page.get_by_role("button", name="Preview removing the taint").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("170 gain a target")
    expect(dialog).to_contain_text("berth taint cluster frankfurt paris maintenance:NoSelect-")
    check_accessibility()
    assert server.call("SchedulerService/GetStatus")["workloads"]["empty"] == 170

    dialog.get_by_label("Reason").fill("a mistake")
    dialog.get_by_role("button", name="Remove it from 2 clusters").click()
    expect(dialog).to_contain_text("berth rollback --to")
    dialog.get_by_role("button", name="Close").click()
    expect(title).to_have_text("Every workload is satisfied")
    status = server.call("SchedulerService/GetStatus")
    assert (status["writes"][0]["actor"], status["writes"][0]["reason"]) == ("on-call", "a mistake")
    assert [group["targets"] for group in status["taints"]] == [["oregon"]], "someone else's taint stays"


@pytest.mark.parametrize("cause", ["a manifest", "a toleration that ran out"])
def test_a_loss_can_be_undone_however_the_taint_caused_it(page, serve, sign_in, cause):
    server = serve(ADMINS)
    if cause == "a manifest":
        spec = {"spec": {"taints": [{"key": "outage", "effect": "NoSelect"}]}}
        server.apply([cluster(name, region="eu") | spec for name in ["frankfurt", "paris"]], reason="a sync")
    else:
        toleration = {"key": "outage", "operator": "Exists", "tolerationSeconds": 1}
        server.apply([placement("shop", "web", "eu", tolerations=[toleration])])
        server.taint("region=eu", "outage", "a drill", caller="mallory")
    page.goto(server.url())
    sign_in("on-call")
    page.get_by_role("button", name="Preview removing the taint").click()
    page.get_by_role("button", name="Remove it from 2 clusters").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Every workload is satisfied")


def test_an_approval_carries_out_the_move(page, troubled):
    page.goto(troubled.url("workload/bank/ledger"))
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("dialog")).to_contain_text("ohio → oregon")
    page.get_by_role("button", name="Approve the move").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("bank/ledger Satisfied")
    assert troubled.targets_of("bank", "ledger") == ["oregon"]


def test_a_proposal_that_changed_since_it_was_read_is_not_approved(page, troubled):
    page.goto(troubled.url())
    page.get_by_role("button", name="Approve").click()
    troubled.taint("name=oregon", "outage")
    expect(page.get_by_role("main")).to_contain_text("ohio → nothing")
    page.get_by_role("button", name="Approve the move").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("version")
    assert troubled.targets_of("bank", "ledger") == ["ohio"]


def test_the_keyboard_alone_reaches_a_target_and_removes_its_taint(page, server):
    def tab_to(element):
        expect(element).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if element.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {element}")

    server.taint("name=paris", "outage")
    page.goto(server.url())
    tab_to(page.get_by_role("navigation").get_by_role("link", name="Fleet"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fleet")
    tab_to(page.get_by_role("link", name="cluster frankfurt"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")

    remove = page.get_by_role("button", name="Remove…")
    tab_to(remove)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.press("Escape")
    expect(remove).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("paris Ready")
