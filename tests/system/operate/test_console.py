"""The console, in headless Chromium, and the API behind it."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import install
from system.inbox.clients import Endpoint
from system.operate.tools import POISON, TOKEN, ask, audit, await_parked, small_topic

MARKUP = """</pre><img src=x onerror="window.ran = 1"><script>window.ran = 1</script>"""
BEARER = {"Authorization": f"Bearer {TOKEN}"}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    install("apt", "chromium")
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium", args=[only_loopback])


@pytest.fixture
def sidecar(lab):
    return lab.sidecar(admin_token=TOKEN)


@pytest.fixture
def page(browser, sidecar):
    """Fails the test if a script throws, or the page asks for anything but its sidecar."""
    faults = []
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda request: request.url.startswith(sidecar.admin_url) or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


def press_on(page, role, name):
    """Reaches a control with Tab alone, and presses Enter."""
    target = page.get_by_role(role, name=name).first
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def test_an_operator_mends_a_poison_event_with_the_keyboard_alone(page, sidecar, db, kafka, source):
    small_topic(kafka, source)
    page.goto(sidecar.admin_url)
    health = page.get_by_role("region", name="Health")
    expect(health).to_contain_text("Healthy")
    expect(page.get_by_role("img", name="since")).to_have_count(3)

    db.emit(source, payload=POISON, id="poison")
    db.emit(source, id="behind")
    await_parked(sidecar, count=2)
    expect(health).to_contain_text("Kafka refuses an event")
    press_on(page, "link", "Review")
    expect(page.locator("#parked")).to_contain_text("This page is locked")
    press_on(page, "button", "Unlock")
    page.keyboard.type("not the token\n")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    page.keyboard.press("Control+A")
    page.keyboard.type(f" {TOKEN} \n")

    press_on(page, "button", "Retry event poison")
    expect(page.locator("#toast")).to_have_text("Retrying 1 event.")
    press_on(page, "button", "Skip event poison")
    expect(page.get_by_role("dialog")).to_contain_text("never delivered")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#parked")).to_contain_text("Nothing is parked")
    assert [record.id for record in kafka.wait_for(source, 1)] == ["behind"]
    assert {row["actor"] for row in ask(sidecar, "audit")} == {"console from 127.0.0.1"}

    page.keyboard.type("/poison\n")
    expect(page.get_by_role("list", name="Story")).to_contain_text("by console from")
    sidecar.stop()
    expect(health).to_contain_text("does not answer")


def test_markup_stays_text_and_a_phone_needs_no_sideways_scrolling(page, sidecar, db, source):
    db.emit(source, MARKUP, MARKUP, MARKUP + "x" * 300, subject=MARKUP, headers={MARKUP: MARKUP})
    sidecar.cli("wait")
    sidecar.cli("pause", "--topic", source)
    db.emit(source, MARKUP, MARKUP, '{"big": 12345678901234567890}', id=MARKUP)
    await_parked(sidecar, count=1)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{sidecar.admin_url}/#token={TOKEN}")
    shown = {
        "Overview": "is paused",
        "Events": MARKUP + "x",
        "Parked": "12345678901234567890",
        "Audit": "pause topic",
    }
    for name, text in shown.items():
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.locator("main")).to_contain_text(text)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("[document.documentElement.scrollWidth, window.ran]") == [360, None], name
        assert page.locator("main img, main script").count() == 0
    assert TOKEN not in page.url

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_role("button", name="Dark theme").click()
    assert background() != light
    page.get_by_role("button", name="Lock", exact=True).click()
    expect(page.locator("main")).not_to_contain_text("onerror")


def test_pausing_and_skipping_in_bulk_ask_first(page, sidecar, db, kafka, source):
    db.emit(source, id="first")
    page.goto(f"{sidecar.admin_url}/#token={TOKEN}")

    def choose(name, answer):
        page.get_by_role("button", name=name).click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()

    choose("Pause all", "Cancel")
    choose(f"Pause topic {source}", "Pause")
    expect(page.locator("#health")).to_contain_text("is paused")
    db.emit(source, id="skipped")
    await_parked(sidecar, count=1)
    page.get_by_role("link", name="Parked").click()
    page.get_by_role("button", name="Skip all").click()
    expect(page.locator("#toast")).to_contain_text("No refused or dead event")
    page.locator("[name=state]").select_option("held")
    choose("Skip all", "Skip")
    expect(page.locator("#toast")).to_have_text("Skipped 1 event.")
    page.get_by_role("link", name="Overview").click()
    choose(f"Resume topic {source}", "Resume")
    expect(page.locator("#health")).to_contain_text("Healthy")
    assert audit(db) == ["pause", "parked skip", "resume"]
    assert [record.id for record in kafka.read(source)] == ["first"]


def test_another_site_cannot_trigger_an_action(browser, sidecar, lab, db):
    page = browser.new_page()
    page.goto(f"{sidecar.admin_url}/#token={TOKEN}")
    expect(page.get_by_role("button", name="Lock", exact=True)).to_be_visible()
    page.goto(Endpoint(lab).url)
    attempts = """async ([url, headers]) => (await Promise.allSettled([
        fetch(url, {method: "POST", body: "{}", mode: "no-cors", credentials: "include"}),
        fetch(url, {method: "POST", body: "{}", headers}),
    ])).map(each => each.status)"""
    assert page.evaluate(attempts, [f"{sidecar.admin_url}/api/pause", BEARER])[1] == "rejected"
    page.close()
    assert sidecar.http("POST", "/api/pause", "{}", BEARER | {"Sec-Fetch-Site": "cross-site"}).status == 403
    assert "frame-ancestors 'none'" in sidecar.get("/").headers["Content-Security-Policy"]
    assert audit(db) == []


def test_data_and_actions_need_the_token_which_can_rotate(lab, db, source):
    path = lab.folder / "token"
    path.write_text(f"{TOKEN}\r\n")
    sidecar, without = lab.sidecar(admin_token_file=path), lab.sidecar()
    db.emit(source, payload="private")
    for name in ("events", "parked", "retry", "skip", "pause", "resume", "audit"):
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN}x"}):
            assert sidecar.http("POST", f"/api/{name}", "{}", headers).status == 401
        assert without.http("POST", f"/api/{name}", "{}", BEARER).status == 403
        assert sidecar.get(f"/api/{name}", BEARER).status == 405
    assert sidecar.http("POST", "/api/events", "{}", BEARER).json()["events"][0]["payload"] == "private"
    for body in ("", "[]", json.dumps({"topik": source}), json.dumps({"topic": 1})):
        assert sidecar.http("POST", "/api/pause", body, BEARER).status == 400
    path.write_text("another-token-altogether")
    assert sidecar.http("POST", "/api/pause", "{}", BEARER).status == 401
    assert audit(db) == []
