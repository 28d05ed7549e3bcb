import json
import os
import shutil
import subprocess
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.visitor import furnish, home, routes
from tests.live import ok

NO_BACKGROUND_TRAFFIC = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HTML = "</textarea></pre></p>\"'><img id=planted src=x onerror=alert(1)><script>alert(2)</script>"
ODD_ID = "\"'><i id=planted> a?b#c%2F&d=\\é 猫+"


@pytest.fixture(scope="module")
def chromium():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=NO_BACKGROUND_TRAFFIC)


@pytest.fixture
def page(chromium):
    """A phone's screen. The test fails if a page breaks its policy or opens a dialog."""
    trouble = []
    with chromium.new_context(viewport={"width": 360, "height": 740}) as context:
        context.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)  # it has a limit of its own, of 5 seconds
        page = context.new_page()
        page.on("console", lambda said: "Policy" in said.text and trouble.append(said.text))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        yield page
    assert trouble == []


def press(page, label):
    """Reach a control with Tab alone, and press Enter on it."""
    for _ in range(60):
        if page.evaluate("document.activeElement.innerText").strip() == label:
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {label!r}")


def follow(page, label):
    with page.expect_navigation():
        page.locator("main :is(a, button)").get_by_text(label, exact=True).first.click()


def run_as_written(page, **variables):
    """Run the page's command in a shell that has nothing of this project on its path."""
    command, plain = page.get_by_label("Command").inner_text(), {"PATH": os.defpath, **variables}
    ran = subprocess.run(["sh", "-c", command], env=plain, capture_output=True, check=True)
    assert json.loads(ran.stdout).keys() & {"id", "ids"}


def check_sound(page):
    """Nothing stored became markup, nothing overflows, and every control has a name."""
    faults = page.evaluate(
        """() => ({
            planted: document.querySelectorAll("#planted, script, [style]").length,
            overflow: document.documentElement.scrollWidth - innerWidth,
            unnamed: [...document.querySelectorAll("input:not([type=hidden]), textarea")]
                .filter(each => !each.labels.length && !each.ariaLabel).length,
            hidden: [...document.querySelectorAll("input:not([type=hidden]), button, a")]
                .filter(each => !each.checkVisibility()).length,
        })"""
    )
    assert not any(faults.values()), (page.url, faults)


def test_by_keyboard_from_signing_in_to_the_first_recall_and_out(start, page):
    live = start(api_key="open sesame")
    page.goto(live.url)
    page.get_by_label("Key").press_sequentially("open sesame")
    press(page, "Sign in")
    assert page.evaluate("document.cookie") == ""
    check_sound(page)
    run_as_written(page, MEMORY_API_KEY="open sesame")

    press(page, "Or write a note here")
    page.get_by_label("Text", exact=True).press_sequentially("My cat is called Miso.")
    press(page, "Add")
    assert "My cat is called Miso." in page.locator(".stored").all_inner_texts()
    press(page, "Recall")
    page.get_by_label("Query").press_sequentially("Where do I live?")
    press(page, "Recall")
    assert page.locator(".hit .stored").first.inner_text() == "I live in Lisbon."
    assert "live" not in page.url + page.title()
    press(page, "Sessions")
    run_as_written(page, MEMORY_API_KEY="open sesame")
    page.reload()
    assert page.locator(".conversation a").inner_text() == "I live in Lisbon."

    press(page, "Sign out")
    page.goto(live.url + "/console/spaces/alex")
    assert page.locator("h1").inner_text() == "Sign in"


def test_html_stays_text_and_fits_a_phone_on_every_page(live, page):
    text = HTML + "w" * 300
    space = furnish(live.space(ODD_ID + "w" * 100), text)
    ok(space.request("PATCH", "/memories/n", {"metadata": {HTML: text}}))
    space.say({"role": "user", "content": text + "!", "name": HTML}, agent=HTML)
    space.note(text + "?", key=HTML, kind="procedural", agent=HTML + "w" * 100)
    ok(space.request("PATCH", "/sessions/s", {"title": text}))
    call = {"id": "c", "function": {"name": HTML, "arguments": text}}
    space.say({"role": "assistant", "tool_calls": [call]}, f"Call me Sam. {text}")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for method, path in routes(space.name):
        if method == "GET" and "/static/" not in path:
            page.goto(f"{live.url}{path}?name=plan")
            check_sound(page)
    for path, label, button in [
        ("/recall", "Query", "Recall"),
        ("/context", "Next message", "Build the context"),
        ("/search", "Text to find", "Search"),
    ]:
        page.goto(live.url + home(space) + path)
        page.get_by_label(label).fill(HTML)
        follow(page, button)
        check_sound(page)
        assert text in page.locator("main").inner_text()
        assert page.locator(".bar rect, mark").first.bounding_box()["width"] > 0
    follow(page, "Forget them all")
    check_sound(page)
    assert all(url.startswith(live.url) for url in asked)


def test_links_and_forms_reach_ids_of_any_characters(live, page):
    space = live.space(ODD_ID)
    space.say({"role": "user", "content": "Hello.", "id": ODD_ID}, session=quote(ODD_ID, safe=""))
    page.goto(live.url)
    page.get_by_label("A space's name").fill(ODD_ID)
    for label in ("Open", "Open", "Details", ODD_ID, "Its scratchpad", "Add a block"):
        follow(page, label)
        check_sound(page)
    page.get_by_label("Name").fill(ODD_ID)
    for label in ("Save", "Edit", "Save", "Delete", "Delete", ODD_ID, "Delete", "Delete"):
        follow(page, label)
        check_sound(page)
    assert (page.get_by_role("status").inner_text(), space.listed()) == ("Deleted.", [])

    page.goto(live.url + home(space) + "/export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename.endswith("猫+.jsonl")
    assert json.loads(download.value.path().read_bytes().splitlines()[0])["name"] == ODD_ID


def test_a_clash_keeps_the_typing_and_line_breaks_survive(live, page):
    space = furnish(live.space(), "\nFirst\nSecond")
    page.goto(live.url + home(space) + "/scratchpad")
    follow(page, "Edit")
    assert page.get_by_label("Text", exact=True).input_value() == "\nFirst\nSecond"
    mine = f"\nFirst\n\n{HTML}\n"
    page.get_by_label("Text", exact=True).fill(mine)
    ok(space.request("PUT", "/scratchpad/plan", {"text": "The agent's."}))
    follow(page, "Save")
    check_sound(page)
    assert page.locator(".theirs .stored").inner_text() == "The agent's."
    assert page.get_by_label("Text", exact=True).input_value() == mine
    follow(page, "Save")
    assert space.get("/scratchpad/plan")["text"] == mine


def test_a_word_deep_in_a_long_turn_is_shown_and_opens_in_its_conversation(live, page):
    space = live.space()
    long = " ".join(f"Item {number} of the list was checked." for number in range(70))
    deep = f"{long * 4} The spare key is under the xylophone. That was all."
    space.say(*(f"Filler {number}." for number in range(35)), long + " The end.", deep, "Bye.")
    page.goto(live.url + home(space) + "/recall")
    page.get_by_label("Query").fill("xylophone")
    follow(page, "Recall")
    expect(page.locator(".hit").first.locator("mark")).to_have_text("xylophone")
    expect(page.locator(".hit mark").first).to_be_visible()

    with page.context.expect_page() as opened:
        page.locator(".hit").first.get_by_role("link", name="Open").click()
    tab = opened.value
    expect(tab.locator("li[aria-current] mark")).to_contain_text("xylophone")
    expect(tab.locator("mark")).to_be_in_viewport()

    folded, address = tab.locator("li:has(.fold)"), tab.url
    assert "The end." not in folded.inner_text()
    folded.get_by_text("Show all").click()
    assert (folded.locator(".stored").inner_text(), tab.url) == (long + " The end.", address)
    follow(tab, "Earlier messages")
    assert tab.locator(".stored").last.inner_text() == "Filler 32."


def test_it_follows_the_systems_light_or_dark(live, page):
    page.goto(live.url)
    brightness = """() => ["color", "backgroundColor"].map(
        name => Number(getComputedStyle(document.body)[name].match(/\\d+/)[0]))"""
    ink, paper = page.evaluate(brightness)
    assert ink < 64 < 192 < paper
    page.emulate_media(color_scheme="dark")
    ink, paper = page.evaluate(brightness)
    assert paper < 64 < 192 < ink
