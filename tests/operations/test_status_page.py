"""The status page of `demo --serve`, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright
from support import binary, free_port, job_ads, serve, tool

MARKUP = "</title><b id=injected>bold</b> & <script>document.title='ran'</script> \"a/../b?c#d%20"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("demo")
    (folder / "jobs.json").write_text(
        job_ads("DYJets", range(300), RequestMemory=16000, MaxWallTimeMins=100)
        + job_ads(MARKUP, range(300))
        + job_ads("trial", range(2))
    )
    command = [binary(), "demo", folder / "jobs.json", "--serve", "--listen", address]
    with serve(folder / "log", *command) as server:
        server.wait_until(lambda: "the status page is at" in server.log.read_text())
        yield f"http://{address}/"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=tool("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser, home):
    page = browser.new_page()
    page.goto(home)
    yield page
    page.close()


def task_links(page):
    return page.locator("td a")


def test_tasks_are_sorted_by_the_waste_chosen(page):
    expect(task_links(page)).to_have_text(["crab/DYJets", f"crab/{MARKUP}", "crab/trial"])
    page.get_by_role("link", name="unused hours").click()
    expect(task_links(page)).to_have_text([f"crab/{MARKUP}", "crab/DYJets", "crab/trial"])


@pytest.mark.parametrize(
    ("typed", "found"), [("dyj", ["crab/DYJets"]), (MARKUP, [f"crab/{MARKUP}"]), ("nothing", [])]
)
def test_search(page, typed, found):
    page.get_by_label("Search tasks").fill(typed)
    page.get_by_role("button", name="Search").click()
    expect(task_links(page)).to_have_text(found)
    expect(page.get_by_label("Search tasks")).to_have_value(typed)


def test_markup_in_a_name_stays_text(page):
    expect(page.locator("#injected, script")).to_have_count(0)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(f"crab/{MARKUP}")
    expect(page).to_have_title(f"crab/{MARKUP}")
    expect(page.locator("#injected, script")).to_have_count(0)


def test_a_task_page_draws_the_request_and_the_advice(page):
    page.get_by_role("link", name="DYJets").click()
    expect(page.locator("section:has(svg) h3")).to_contain_text(["Wall time", "Memory", "Cores"])
    for title, requested in [("Wall time", "100"), ("Memory", "16000")]:
        plot = page.locator("section", has=page.get_by_role("heading", name=title)).locator("svg")
        expect(plot.locator(".bar").first).to_be_visible()
        expect(plot.locator(".requested")).to_contain_text(requested)
        expect(plot.locator(".advised")).to_be_visible()
    page.get_by_role("link", name="All tasks").click()
    expect(task_links(page)).to_have_count(3)


def test_a_task_with_few_jobs_has_no_advice(page):
    page.get_by_role("link", name="trial").click()
    expect(page.locator("h3")).to_contain_text(["no advice"] * 3)


def test_pages_load_nothing_but_themselves(page, home):
    loaded, complaints = [], []
    page.on("request", lambda request: loaded.append(request.url))
    # What the page's content security policy blocks shows only on the console.
    page.on("console", lambda message: complaints.append(message.text))
    page.reload()
    page.get_by_role("link", name="DYJets").click()
    page.wait_for_load_state("networkidle")
    assert loaded == [home, page.url]
    assert complaints == []


def test_pages_fit_a_narrow_screen(page):
    page.set_viewport_size({"width": 400, "height": 800})
    fits = "document.documentElement.scrollWidth <= innerWidth"
    assert page.evaluate(fits)
    page.get_by_role("link", name=MARKUP).click()
    page.wait_for_load_state()
    assert page.evaluate(fits)
