"""The page in Chromium. A test that takes `screen` runs at a desktop's size and at a phone's."""

import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from copilot import engine
from copilot.errors import ModelError
from copilot.runtime.services import Services
from tests.support.command import until
from tests.support.questions import CAP, CHART, GROWN, MARGIN, MARGINS, planner
from tools_index.progress import report

TOKEN = "0123456789abcdef0123"
SCREENS = {
    "desktop": {"viewport": {"width": 1400, "height": 880}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"},
}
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
HISTORY = "conversations?limit=100"
FOR_OPERATORS = re.compile(r"(?<!\w)--[a-z]|FINCOPILOT_|fincopilot (runs|serve)|/(tmp|home|uploads)/|Traceback")
WIDE = "selector => [...document.querySelectorAll(selector)].some(box => box.scrollWidth > box.clientWidth)"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture(params=SCREENS)
def screen(request):
    return SCREENS[request.param]


@pytest.fixture
def visit(browser):
    """Opens a site. The test fails if a script breaks, the security policy is crossed, or another site is asked."""
    faults, pages = [], []

    def open_page(site, screen=SCREENS["desktop"], run=None, held=None, **options):
        page = browser.new_page(**screen | options)
        pages.append(page)
        own = (str(site.base_url), "blob:")
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        if held:
            page.add_init_script(f"({HOLD_REPLIES})({json.dumps(held)})")
        page.goto(site.link + (f"#{run['run_id']}" if run else ""))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def look(page, name):
    """What is on the screen passes axe's checks, fits its width, and says nothing that only an operator can use.

    With SCREENSHOTS set to a folder, a picture of it is put there.
    """
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"))
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in violations] == []
    assert not page.evaluate(WIDE, "html, #scroller, #composer, .panel-body, dialog")
    assert not FOR_OPERATORS.search(page.inner_text("body"))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def send(page, question):
    page.get_by_role("textbox", name="Question").fill(question)
    page.keyboard.press("Enter")


def answered(page, turns):
    """The last of that many finished turns."""
    expect(page.locator(".verdict")).to_have_count(turns)
    return page.locator(".turn").last


def open_sheet(page):
    button(page.locator(".turn").last, "Worksheet").click()
    return page.locator("#sheet")


def open_menu(page):
    if button(page, "Menu").is_visible():
        button(page, "Menu").click()
    return page.locator("#sidebar")


def let_through(page, address, number=0):
    until(lambda: page.evaluate("(address) => held[address].length", address) > number)
    page.evaluate("([address, number]) => held[address][number]()", [address, number])


def test_a_worksheet_is_changed_by_its_fields_and_formulas_with_no_model(site, visit, screen):
    page = visit(site, screen)
    send(page, GROWN)
    answered(page, 1)
    site.model.requests.clear()
    sheet = open_sheet(page)
    expect(sheet.locator(".line").nth(1)).to_contain_text(re.compile(r"Revenue of Quillstone.*\$97\.0 billion"))
    expect(sheet.get_by_label("Rate assumed")).to_have_value("0.08")
    rate = sheet.get_by_role("textbox", name="Rate")  # once it is changed, it is no longer the model's
    look(page, "worksheet")
    rate.fill("much")
    expect(rate).to_have_accessible_description(re.compile("needs a number"))
    expect(button(sheet, "$97.0 billion")).to_be_hidden()
    rate.fill("100%")
    sheet.get_by_label("Company").fill("Nimbuswick Cloud")
    sheet.get_by_label("Period").fill("2024")
    page.keyboard.press("Enter")
    expect(answered(page, 2).locator(".prose")).to_contain_text(re.compile(r"Nimbuswick.*× \(1 \+ 1\).*FY2024"))
    expect(page.locator(".turn").first.get_by_text("Before the change")).to_be_visible()

    formula = open_sheet(page).get_by_label("Formula 3")
    formula.fill('revenu("ZPHM")')
    expect(formula).to_have_accessible_description(re.compile("no function revenu; the nearest are revenue"))
    formula.fill("")
    page.keyboard.type("net_inco")
    expect(page.get_by_role("option").first).to_contain_text("net_income(who, when)")
    look(page, "completion")
    page.keyboard.press("Enter")
    page.keyboard.type('"KSTW", "2024") / sales')
    page.keyboard.press("Enter")
    expect(answered(page, 3)).to_contain_text("Kestrelway")
    page.reload()
    expect(answered(page, 3).locator("h1")).to_have_text('net_income("KSTW", "2024") / sales')
    assert not site.model.requests


def test_a_conversation_is_kept_followed_at_any_turn_renamed_and_deleted(serve, visit, screen):
    first = serve()
    opening = first.ask(CAP)
    first.ask(MARGIN, follows=opening["run_id"])
    first.ask(MARGINS)
    first.shut_down()
    page = visit(serve(), screen)
    menu = open_menu(page)
    expect(menu.locator("#history a")).to_have_count(2)
    page.get_by_role("searchbox").fill("FY2025")
    expect(menu.locator("#history a")).to_have_count(1)
    button(menu, f"Rename “{CAP}”").click()
    page.keyboard.type("Cars <b>FY2025")
    page.keyboard.press("Enter")
    expect(menu.get_by_role("link", name="Cars <b>")).to_contain_text("2 turns")
    look(page, "conversations")
    menu.get_by_role("link", name="Cars <b>").click()
    answered(page, 2)
    button(page.locator(".turn").first, "Follow up").click()
    expect(page.locator("#following")).to_contain_text(CAP)
    send(page, "And Kestrelway Automotive?")
    expect(answered(page, 3)).to_contain_text(re.compile(r"Follows “What is the market cap.*\$61\.0 billion"))
    page.locator(".turn").last.get_by_text("Export").click()
    with page.expect_download() as download:
        button(page, "Markdown").click()
    assert "$61.0 billion" in download.value.path().read_text()
    button(open_menu(page), "Delete “Cars <b>FY2025”").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator(".turn, #history a")).to_have_count(0)


def test_a_hanging_model_is_named_and_the_run_is_stopped_and_resumed(serve, visit, screen, monkeypatch):
    monkeypatch.setattr(engine, "SILENCE", 0.5)
    faults = [ModelError("The model is away. Start it, or check --base-url.")]
    site = serve({"planner": lambda request: faults.pop() if faults else planner(request)})
    site.model.paused.set()
    page = visit(site, screen)
    send(page, CAP)
    expect(page.locator(".callout")).to_contain_text("The model is away. Start it.")
    look(page, "failed")
    button(page, "Resume").click()
    expect(page.locator(".draft")).to_contain_text("not checked")
    page.reload()
    expect(page.locator(".waiting")).to_contain_text("Waiting for the language model")
    look(page, "waiting")
    expect(button(open_sheet(page), "$240.0 billion")).to_be_visible()
    page.keyboard.press("Escape")
    button(page, "Stop").click()
    expect(page.locator(".callout")).to_contain_text("Stopped")
    expect(page.locator(".draft")).to_have_count(0)
    site.model.paused.clear()
    button(page, "Resume").click()
    expect(answered(page, 1)).to_contain_text("$240.0 billion")
    assert [request.role for request in site.model.requests] == ["planner", "planner", "writer", "writer"]


def test_charts_are_read_and_zoomed_and_tables_are_sorted_and_copied(site, visit, screen):
    charted = site.ask(CHART)
    site.ask('table(revenue(["QLLS", "BRMG", "TRNH", "ZPHM"], "2025"))', workflow="calc", follows=charted["run_id"])
    page = visit(site, screen, charted, permissions=["clipboard-read"])
    chart, reading = page.locator(".chart"), page.locator(".reading")
    expect(reading).to_have_text("2026-02-27: Quillstone Software 331.08 · Nimbuswick Cloud 147.66")
    canvas = chart.locator("canvas")
    (canvas.tap if screen.get("has_touch") else canvas.hover)()
    expect(reading).to_contain_text(re.compile(r"^2025-0\d.*Quillstone Software \d"))
    look(page, "chart")
    whole = chart.locator(".span").inner_text()
    button(chart, "Zoom in").click()
    expect(chart.locator(".span")).to_have_text(re.compile(r"^2025-0[2-9]-\d\d to 2025-"))
    button(chart, "All").click()
    expect(chart.locator(".span")).to_have_text(whole)
    button(chart, "Quillstone Software").click()
    canvas.press("End")
    expect(reading).to_have_text("2026-02-27: Nimbuswick Cloud 147.66")

    for order in (["Bramblegate", "Zephyrine", "Quillstone"], ["Tarnhollow", "Quillstone", "Zephyrine"]):
        page.locator("th button").last.click()
        expect(page.locator(".prose tbody tr")).to_contain_text(order)
    button(page, "Copy table").click()
    rows = [line.split("\t") for line in page.evaluate("navigator.clipboard.readText()").splitlines()]
    assert (len(rows), "Quillstone" in rows[2][0], float(rows[2][-1])) == (5, True, pytest.approx(97e9, 1e-3))
    look(page, "table")


def test_a_figure_is_followed_down_to_its_cell_by_keyboard_alone(site, visit, screen):
    page = visit(site, screen)
    expect(page.locator("#question")).to_be_focused()
    page.keyboard.type('operating_margin("QLLS", "2025") - operating_margin("NMBW", "2025")')
    page.keyboard.press("Enter")
    figure = answered(page, 1).locator("[data-figure]").first
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        if figure.evaluate("figure => figure === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.locator("#evidence h2")).to_contain_text(figure.inner_text())
    expect(page.locator("#evidence .marked:visible")).to_have_count(0)
    page.locator("#evidence summary").first.press("Enter")
    expect(page.locator("#evidence .marked:visible")).to_have_count(2)
    expect(page.locator("#evidence .marked:visible").first).to_be_in_viewport()
    look(page, "evidence")
    page.keyboard.press("Escape")
    expect(figure).to_be_focused()
    page.keyboard.press("/")
    expect(page.locator("#question")).to_be_focused()


def test_attachments_mean_what_they_show(site, visit, screen):
    page = visit(site, screen)
    expect(page.locator("#examples button").first).to_be_visible()
    files = {
        "mine.csv": b"Symbol,Shares,Now\nZPHM,100,17\nKSTW,,20\n",
        "more.csv": b"Symbol,Shares\nZPHM,1000\n",
        "memo.md": b"The Marlowe plant employs 4,200 people.",
        "memo.exe": b"MZ",
    }
    page.locator("#picker").set_input_files(
        [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in files.items()]
    )
    expect(page.get_by_role("alert")).to_contain_text("memo.exe cannot be read")
    button(page, "mine.csv · 1 row · 1 left out").click()
    expect(page.get_by_role("dialog")).to_contain_text("Line 3 gives no number of shares")
    page.get_by_label("Meaning of Now").select_option("quantity")
    button(page, "Use these meanings").click()
    expect(page.get_by_role("dialog")).to_contain_text("Only one column can be the quantity")
    look(page, "reading")
    page.get_by_label("Meaning of Shares").select_option("")
    button(page, "Use these meanings").click()
    expect(button(page, "mine.csv · 2 rows")).to_be_visible()
    send(page, 'my_shares("ZPHM")')
    expect(answered(page, 1).locator("[data-figure]").first).to_have_text("1,017")
    page.reload()
    button(page, "Remove more.csv").click()
    send(page, 'my_shares("ZPHM")')
    expect(answered(page, 2).locator("[data-figure]").first).to_have_text("17")
    send(page, 'documents("people employed at the Marlowe plant")')
    answered(page, 3).locator("[data-figure]").last.click()
    expect(page.locator("#evidence mark")).to_contain_text("4,200 people")
    look(page, "passage")


def test_worksheets_and_watches_are_saved_run_and_removed(site, visit, screen):
    page = visit(site, screen, site.ask(GROWN))
    answered(page, 1)
    sheet = open_sheet(page)
    for action, name in (("Save", "next year"), ("Watch", "large")):
        button(sheet, action).click()
        page.get_by_role("dialog").get_by_label("Name").fill(name)
        page.keyboard.press("Enter")
        expect(sheet).to_contain_text(f"Saved as “{name}”")
        sheet.get_by_label("Formula 3").fill("sales > 1000")
    button(sheet, "Close worksheet").click()
    button(open_menu(page), "Saved and watched").click()
    button(page, "Check now").click()
    expect(page.get_by_role("dialog")).to_contain_text("Fired: large")
    look(page, "saved")
    button(page, "Remove large").click()
    button(page, "Remove").click()
    expect(button(page, "Check now")).to_be_hidden()
    page.get_by_label("Companies for next year").fill("ZPHM, KSTW")
    page.keyboard.press("Enter")
    expect(page.locator(".prose tbody tr")).to_contain_text(["Zephyrine", "Kestrelway"])


def test_the_first_start_shows_its_progress(site, visit, screen, monkeypatch):
    built, load = threading.Event(), Services._load_index

    def build():
        report("Embedding the tools", 30, 120)
        built.wait(120)
        report("Embedding the tools", 120, 120)
        return load(site.copilot._services)

    monkeypatch.setattr(site.copilot._services.index, "_make", build)
    page = visit(site, screen)
    expect(page.get_by_role("progressbar", name="Embedding the tools · 25%")).to_be_visible()
    look(page, "first-start")
    built.set()
    expect(page.locator("#preparing")).to_be_hidden()


def test_slow_replies_lose_no_question_and_replace_no_newer_list(site, visit):
    page = visit(site, held=["about", HISTORY])
    send(page, CAP)
    let_through(page, "about")
    answered(page, 1)
    send(page, "And Kestrelway Automotive?")
    expect(answered(page, 2)).to_contain_text("$61.0 billion")
    let_through(page, HISTORY, 1)
    let_through(page, HISTORY, 0)
    expect(page.locator("#history")).to_contain_text(CAP)


def test_a_refused_question_is_not_lost(serve, visit):
    site = serve(max_runs=1)
    site.model.paused.set()
    site.start()
    page = visit(site)
    send(page, MARGINS)
    expect(page.get_by_role("alert")).to_contain_text("limit of runs")
    expect(page.locator("#question")).to_have_value(MARGINS)


def test_markup_stays_text_and_an_invented_figure_is_marked(serve, visit):
    markup = "<img src=x onerror=alert()>"
    draft = f"Zephyrine Motors's market cap is {{r1}}. It has 7,777 robots. {markup} [go](javascript:alert())"
    page = visit(serve({"writer": {"answer": draft}}))
    send(page, f'discuss(market_cap("ZPHM")) # {markup}')
    answered(page, 1)
    for place in (".question", "#history", ".prose"):
        expect(page.locator(place)).to_contain_text(markup)
    page.locator("[data-figure].untraced").last.click()
    expect(page.locator("#evidence h2")).to_contain_text("Untraced")
    button(page, "New worksheet").click()
    page.get_by_label("Formula 1").fill(f'table(["=1+1", "{markup}"])')
    page.keyboard.press("Enter")
    expect(page.locator(".turn h1")).to_contain_text("=1+1")
    expect(page.locator("#sheet .results")).to_contain_text(markup)
    expect(page.locator("#thread img, #history img, #sheet img, .prose a")).to_have_count(0)


def test_with_a_token_a_report_shows_its_charts_on_a_phone(serve, visit):
    page = visit(serve(token=TOKEN), SCREENS["phone"])
    for token, hint in (("wrong", "Enter the token"), (TOKEN, "not accepted")):
        expect(page.locator("dialog[open]")).to_contain_text(hint)
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Tarnhollow Petroleum").click()
    button(page, "Send").click()
    expect(page.locator(".chart .reading").first).to_contain_text(re.compile(r": .*\d"), timeout=180_000)
    expect(page.locator(".prose td.right").first).to_have_css("text-align", "right")
    page.locator(".chart").first.scroll_into_view_if_needed()
    look(page, "report")


def test_the_printed_link_logs_in_and_the_theme_follows_the_system_until_one_is_chosen(site, visit):
    page = visit(site, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 24)")
    button(page, "Theme: auto").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(252, 251, 248)")
    expect(page.locator("#about")).to_have_text("Fictional data")
    assert "token" not in page.url and not page.locator("dialog[open]").count()
