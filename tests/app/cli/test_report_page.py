"""`report.html` in a real browser."""

import pytest

from tests.support.browser import chromium

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.slow
def test_the_page_is_complete_in_itself_and_shows_users_text_as_text(fcd):
    data = f"id,<b>unit</b>\n1,KG\n2,{MARKUP}\n3,\n4,KG\n"
    page_file = fcd.check(data, "rules: [{term: <b>unit</b>, values: [KG]}]").out / "report.html"
    with chromium() as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(page_file.as_uri())

        assert "3 of 4 records passed" in page.inner_text("#verdict")
        assert page.inner_text("#completeness .figure") == "87.5%"
        assert page.locator("#accuracy [role=listitem]").last.get_attribute("title") == "2 at 100%"
        assert MARKUP in page.inner_text("#checks")
        assert "<b>unit</b>\t75.0%" in page.inner_text("#terms")
        assert (requests, complaints) == ([page_file.as_uri()], [])
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
