import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from copilot.runs.export import export
from tests.support.saved_runs import whole_run


def test_in_a_browser_a_click_or_enter_shows_where_a_figure_comes_from(home, tmp_path):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    export(whole_run(home), "html", tmp_path / "a.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 360, "height": 700})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto((tmp_path / "a.html").as_uri())
        dialog = page.get_by_role("dialog")

        page.get_by_role("button", name="$7.25").click()
        expect(dialog.locator("tr", has=page.locator("mark"))).to_have_text("1BOLT7.25")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="25.0%").press("Enter")
        expect(dialog).to_contain_text("after / before - 1 = 0.25")
        dialog.get_by_role("button", name="Close").click()
        expect(page.get_by_role("button", name="25.0%")).to_be_focused()

        expect(page.get_by_text("Who supplies it?")).to_be_visible()
        assert page.evaluate("document.querySelector('img').naturalWidth") == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).not_to_have_css("background-color", "rgb(255, 255, 255)")
        page.emulate_media(media="print")
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        assert (requests, complaints) == ([page.url], [])
