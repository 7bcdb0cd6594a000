import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.command import until

CAP = "What is the market cap of Zephyrine Motors?"
MARGINS = "Compare the operating margins of Quillstone Software and Nimbuswick Cloud."
TOKEN = "0123456789abcdef0123"
# Keeps the replies from some addresses back. `held[address]` lists functions that each let one through.
HOLD_REPLIES = """(addresses) => {
  const fetch = window.fetch;
  window.held = Object.fromEntries(addresses.map((address) => [address, []]));
  window.fetch = async (url, options) => {
    const response = await fetch(url, options);
    const waiting = held[url.replace("api/v1/", "")];
    if (!waiting) return response;
    const body = await response.json();
    response.json = async () => body;
    return new Promise((resolve) => waiting.push(() => resolve(response)));
  };
}"""
HISTORY = "runs?limit=100"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def visit(browser):
    """Opens a site. The test fails if a script breaks, the security policy is crossed, or another site is asked."""
    faults, pages = [], []

    def open_page(site, held=None, **options):
        page = browser.new_page(**options)
        pages.append(page)
        own = (str(site.base_url), "blob:")
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        if held:
            page.add_init_script(f"({HOLD_REPLIES})({json.dumps(held)})")
        page.goto(site.link)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def send(page, question):
    page.get_by_role("textbox", name="Question").fill(question)
    page.keyboard.press("Enter")


def let_through(page, address, number=0):
    until(lambda: page.evaluate("(address) => held[address].length", address) > number)
    page.evaluate("([address, number]) => held[address][number]()", [address, number])


def test_a_question_sent_before_the_page_is_ready_is_shown(site, visit):
    page = visit(site, held=["about", "runs"])
    send(page, CAP)
    let_through(page, "about")
    let_through(page, "runs")
    expect(page.locator(".verdict")).to_be_visible()


def test_a_slow_list_of_past_runs_neither_blocks_a_follow_up_nor_replaces_a_newer_list(site, visit):
    page = visit(site, held=[HISTORY])
    until(lambda: page.evaluate("(address) => held[address].length", HISTORY))
    send(page, CAP)
    expect(page.locator(".verdict")).to_be_visible()
    send(page, "And Kestrelway Automotive?")
    expect(page.locator(".turn").nth(1)).to_contain_text("$61.0 billion")
    let_through(page, HISTORY, 1)
    let_through(page, HISTORY, 0)
    expect(page.locator("#history")).to_contain_text(CAP)


def test_a_run_is_watched_live_and_survives_a_reload(site, visit):
    page = visit(site)
    site.model.paused.set()
    send(page, CAP)
    for _ in range(2):
        expect(page.locator(".draft")).to_contain_text("not checked")
        expect(page.locator(".draft")).to_contain_text("$240.0 billion")
        expect(page.locator(".step[data-state=done]")).to_contain_text("equity.")
        page.reload()
    site.model.paused.clear()
    expect(page.locator(".verdict")).to_contain_text("1 of 1 figure traced")
    expect(page.locator(".draft")).to_have_count(0)
    page.locator("[data-figure]").click()
    expect(page.locator("#evidence .marked")).to_have_text(re.compile(r"^(240,000|239,999),\d{3},\d{3}$"))
    expect(page.locator("#evidence th").last).to_have_text("market_cap")


def test_figures_are_audited_by_keyboard_alone(site, visit):
    page = visit(site)
    expect(page.locator("#question")).to_be_focused()
    page.keyboard.type(MARGINS)
    page.keyboard.press("Enter")
    figures = page.locator("[data-figure]")
    expect(figures.first).to_be_visible()
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        if figures.first.evaluate("figure => figure === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.locator("#evidence pre")).to_contain_text("/")
    expect(page.locator("#evidence .marked")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#evidence h2")).to_contain_text(figures.nth(1).inner_text())
    page.keyboard.press("Escape")
    expect(figures.nth(1)).to_be_focused()
    page.keyboard.press("/")
    expect(page.locator("#question")).to_be_focused()


def test_follow_ups_past_runs_and_exports(site, visit):
    page = visit(site)
    send(page, CAP)
    expect(page.locator("#question")).to_have_attribute("placeholder", "Ask a follow-up")
    expect(page.locator(".verdict")).to_be_visible()
    send(page, "And Kestrelway Automotive?")
    expect(page.locator(".turn").nth(1)).to_contain_text("$61.0 billion")
    page.get_by_role("link", name="New question").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.get_by_role("searchbox").fill("zephyrine")
    page.locator("#history a").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Markdown").click()
    assert download.value.suggested_filename.endswith(".md")
    assert "$240.0 billion" in download.value.path().read_text()


def test_a_run_can_be_stopped_and_a_refused_question_is_not_lost(serve, visit):
    site = serve(max_runs=1)
    site.model.paused.set()
    page, other = visit(site), visit(site)
    send(page, CAP)
    expect(page.locator(".draft")).to_be_visible()
    send(other, MARGINS)
    expect(other.get_by_role("alert")).to_contain_text("--max-runs")
    expect(other.locator("#question")).to_have_value(MARGINS)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".callout")).to_contain_text("fincopilot runs resume")
    expect(page.locator(".draft")).to_have_count(0)


def test_an_attached_document_is_quoted(site, visit):
    page = visit(site)
    expect(page.locator("#examples button").first).to_be_visible()
    memo = {"name": "memo.md", "mimeType": "text/plain", "buffer": b"The Marlowe plant employs 4,200 people."}
    page.locator("#picker").set_input_files([memo, memo | {"name": "memo.exe"}])
    expect(page.get_by_role("alert")).to_contain_text("memo.exe cannot be read")
    send(page, "According to my documents, how many people does the Marlowe plant employ?")
    page.locator("[data-figure]").first.click()
    expect(page.locator("#evidence mark")).to_contain_text("4,200 people")


def test_markup_stays_text_and_an_invented_figure_is_marked(serve, visit):
    markup = "<img src=x onerror=alert()>"
    draft = f"Zephyrine Motors's market cap is $240.0 billion. It has 7,777 robots. {markup} [go](javascript:alert())"
    page = visit(serve({"writer": {"answer": draft}}))
    send(page, f"{CAP} {markup}")
    expect(page.locator(".verdict")).to_be_visible()
    for place in (".question", "#history"):
        expect(page.locator(place)).to_contain_text(markup)
    send(page, CAP)
    expect(page.locator(".prose").nth(1)).to_contain_text(markup)
    expect(page.locator("#thread img, #history img, .prose a")).to_have_count(0)
    page.locator("[data-figure].untraced").last.click()
    expect(page.locator("#evidence h2")).to_contain_text("Untraced")


def test_with_a_token_a_report_shows_its_charts_on_a_phone(serve, visit):
    page = visit(serve(token=TOKEN), viewport={"width": 360, "height": 740})
    for token, hint in (("wrong", "Enter the token"), (TOKEN, "not accepted")):
        expect(page.locator("dialog[open]")).to_contain_text(hint)
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Tarnhollow Petroleum").click()
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".prose img").first).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".prose td.right").first).to_have_css("text-align", "right")
    page.locator("[data-figure]").first.click()
    expect(page.locator("#evidence h2")).to_be_in_viewport()
    for selector in ("html", "#scroller", "#composer", "#evidence-body"):
        assert page.locator(selector).evaluate("box => box.scrollWidth <= box.clientWidth"), selector
    page.get_by_role("button", name="Close evidence").click()
    page.get_by_role("button", name="Past runs", exact=True).click()
    expect(page.locator("#history a")).to_be_in_viewport()


def test_the_theme_follows_the_system_until_one_is_chosen(site, visit):
    page = visit(site, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 24)")
    page.get_by_role("button", name="Theme: auto").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(252, 251, 248)")


def test_the_printed_link_opens_the_page_in_one_click_and_leaves_no_token_in_the_address(site, visit):
    page = visit(site)
    for _ in range(2):
        expect(page.locator("#about")).to_have_text("Fictional data")
        assert "token" not in page.url and not page.locator("dialog[open]").count()
        page.reload()
