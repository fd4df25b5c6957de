"""Uploading, editing and comparing reference lists."""

import json

from playwright.sync_api import expect

from tests.support.console import MARKUP, assert_usable

PLANTS = 'code,#name\n0010,Lyon\n0020,"Porto\r\nNorth"\n0030,Turin\n'


def upload(steward, text, path="/lists/_new"):
    """The fields that would add it after its preview."""
    files = {"file": ("plants.csv", text)}
    preview = steward.post(path, files=files).html
    (mark,) = preview.xpath("//button[@name='seen']/@value")
    (as_of,) = preview.xpath("//*[@id='preview']/*[@name='as_of']/@value")
    return lambda: steward.post(path, {"name": "plants", "seen": mark, "as_of": as_of}, files=files)


def edit(steward, before, after):
    form = {"columns": json.dumps(["code", "#name"]), "before": json.dumps(before)}
    return steward.post("/lists/plants/edit", form | {"cell-0-0": after[0], "cell-0-1": after[1]})


def stored(console):
    return console.server.command("lists", "show", "plants", *console.own)


def test_a_steward_uploads_a_list_edits_it_and_goes_back(console, browser):
    page = console.tab(browser, console.person(), width=390, scheme="dark")
    page.goto("/console/lists/_new")
    page.get_by_label("Name", exact=True).fill("plants")
    file = {"name": "plants.csv", "mimeType": "text/csv", "buffer": PLANTS.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Add the list").click()
    page.get_by_role("link", name="Edit or add rows").click()
    page.get_by_label("#name, row 1").fill("Lille")
    page.get_by_label("Remove row 3").check()
    page.get_by_role("button", name="More rows").click()
    page.get_by_label("code, new row 9").fill("0040")
    assert_usable(page)
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.locator("#results h2")).to_have_text("2 rows added, 2 removed")
    assert stored(console) == 'code,#name\n0010,Lille\n0020,"Porto\r\nNorth"\n0040,\n'

    page.goto("/console/lists/plants?version=1")
    assert_usable(page)
    page.get_by_role("button", name="Go back to these rows").click()
    expect(page.get_by_role("status")).to_contain_text("Version 3 is the latest")
    assert stored(console) == PLANTS


def test_two_stewards_edits_are_both_kept_unless_they_meet(console):
    steward = console.person()
    upload(steward, PLANTS)()
    add_stale_file = upload(steward, "code,#name\n1,a\n", "/lists/plants/upload")
    going_back = {"version": 1, "as_of": steward.get("/lists/_new").field("as_of")}
    edit(steward, ["0010", "Lyon"], ["0010", "Lille"])
    edit(steward, ["0030", "Turin"], ["0030", "Milan"])
    refused = edit(steward, ["0010", "Lyon"], ["0010", MARKUP])
    cells = [refused.field(f"cell-{row}-1") for row in range(2)]
    assert (refused.status, cells) == (409, ["Lille", MARKUP])
    assert add_stale_file().message.endswith(
        f"{steward.name} added version 3 of the list 'plants'."
    )
    assert steward.post("/lists/plants", going_back).status == 409
    assert "is taken" in upload(steward, "a\n1\n")().message
    assert stored(console) == PLANTS.replace("Lyon", "Lille").replace("Turin", "Milan")


def test_the_grid_is_saved_again_after_a_conflict(console, browser):
    ann = console.person()
    upload(ann, PLANTS)()
    page = console.tab(browser, console.person())
    page.goto("/console/lists/plants/edit")
    edit(ann, ["0010", "Lyon"], ["0010", "Lille"])
    page.get_by_label("#name, row 1").fill("Nantes")
    page.get_by_label("#name, row 3").fill("Milan")
    page.get_by_label("code, new row 4").fill("0040")
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.get_by_label("#name, row 1")).to_have_value("Lille")
    expect(page.get_by_label("#name, new row 2")).to_have_value("Nantes")
    page.get_by_label("Remove row 1").check()
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.get_by_role("status")).to_contain_text("Version 3 is the latest")
    assert stored(console) == 'code,#name\n0020,"Porto\r\nNorth"\n0030,Milan\n0010,Nantes\n0040,\n'


def test_a_list_is_paged_and_searched_and_its_download_holds_no_formula(console):
    steward, rows = console.person(), "".join(f"P{number},Part\n" for number in range(60))
    upload(steward, f"=code,^.*$\n=1+1,<img src=x>\n{rows}")()
    first = steward.get("/lists/plants", q="PART")
    last = steward.get(first.html.xpath("//a[@rel='next']/@href")[0])
    assert first.texts("//td[1]") + last.texts("//td[1]") == [f"P{n}" for n in range(60)]
    assert steward.get("/lists/plants", q="<img").texts("//td") == ["=1+1", "<img src=x>"]
    file = steward.get("/lists/plants/download").response.text
    assert file.startswith("\ufeff'=code,^.*$\n'=1+1,")
    assert upload(steward, file, "/lists/plants/upload")().message == "Version 1 is the latest."
    assert edit(steward, ["a", "b"], ["c", "d"]).status == 409
    narrower = {"file": ("plants.csv", "code\n1\n")}
    assert "1 row added, 61 removed" in steward.post("/lists/plants/upload", files=narrower).text
    rules = "rules: [{term: a, source: 'plants#=code'}]"
    steward.post("/rules/_new", {"name": "r", "text": rules, "do": "activate"})
    assert "must stay" in steward.post("/lists/plants/upload", files=narrower).message


def test_a_viewer_changes_nothing_and_another_organization_sees_nothing(console):
    upload(console.person(), PLANTS)()
    viewer, stranger = console.person("viewer"), console.other_organization().person()
    for path in ("", "/compare", "/download"):
        reply = viewer.get(f"/lists/plants{path}")
        assert (reply.status, reply.html.xpath("//main//a[contains(@href, 'edit')]")) == (200, [])
        assert stranger.get(f"/lists/plants{path}").status == 404
    assert "No lists yet" in stranger.get("/lists").text
    for path in ("", "/edit", "/upload"):
        assert viewer.post(f"/lists/plants{path}", {"version": 1}).status == 403
        assert stranger.post(f"/lists/plants{path}", {"version": 1}).status == 404
    assert stored(console) == PLANTS


def test_a_form_that_would_save_something_else_than_was_seen_saves_nothing(console):
    steward = console.person()
    upload(steward, "code,#name\n0010,Lyon\n")()
    unseen = {"file": ("plants.csv", PLANTS)}
    swapped = steward.post("/lists/plants/upload", {"seen": "another file's"}, files=unseen)
    assert "The file has changed" in swapped.message
    assert edit(steward, ["0010", "Lyon"], ["0010", "Lyon"]).message == "Nothing has changed."
    assert "at least one row" in edit(steward, ["0010", "Lyon"], ["", ""]).message
    assert "not whole" in steward.post("/lists/plants/edit", {"columns": "["}).message
    assert stored(console) == "code,#name\n0010,Lyon\n"
