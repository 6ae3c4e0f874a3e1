"""The status page of `demo --serve`, in headless Chromium."""

import gzip
import json
import re

import pytest
from pages import BROKEN_NUMBERS, PHONE, as_csv, assert_readable_everywhere, demo, generic_job
from playwright.sync_api import expect
from support import ROOT, binary, get, job_ads, run

MARKUP = "</title><b id=injected>bold</b> & <script>document.title='ran'</script> \"a/../b?c#d%20"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    killed = {"JobStatus": 3, "RemoveReason": "Removed due to memory use", "ExitCode": None}
    killed["ResidentSetSize_RAW"] = 4100 * 1024
    records = (
        job_ads("DYJets", range(300), RequestMemory=16000, MaxWallTimeMins=100)
        + job_ads(MARKUP, range(300))
        + job_ads(MARKUP, range(300, 330), **killed)
        + job_ads("trial", range(2))
    )
    with demo(tmp_path_factory.mktemp("demo"), records) as address:
        yield address


def crowd_jobs():
    """A task that outgrows a window of 200 jobs, one that does not, and 250 small ones."""
    jobs = [generic_job("large", number, req_mem_mb=3000) for number in range(2000)]
    jobs += [generic_job("middling", number, req_mem_mb=16000) for number in range(190)]
    jobs += [
        generic_job("doomed", number, wall_s=3600, req_wall_min=60, ok=0, peak_mem_mb=None)
        for number in range(43)
    ]
    return jobs + [generic_job(f"scan/run{number}/fit", number) for number in range(250)]


@pytest.fixture(scope="module")
def crowd_home(tmp_path_factory):
    # Backwards, as condor_history prints, and twice, as a feed that is repeated.
    records = as_csv(crowd_jobs()[::-1] + crowd_jobs())
    with demo(tmp_path_factory.mktemp("crowd"), records, "--set=window.max_jobs=200") as address:
        yield address


@pytest.fixture
def crowd(browser, crowd_home):
    page = browser.new_page()
    page.goto(crowd_home)
    yield page
    page.close()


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
    page.get_by_role("link", name="unused time").click()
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
    expect(page.locator("section:has(svg) h3")).to_contain_text(["Memory", "Wall time", "Cores"])
    for title, requested in [("Wall time", "100"), ("Memory", "16,000")]:
        plot = page.locator("section", has=page.get_by_role("heading", name=title)).locator("svg")
        expect(plot.locator(".bar").first).to_be_visible()
        expect(plot.locator(".requested")).to_contain_text(requested)
        expect(plot.locator(".advised, .rung").first).to_be_visible()
    expect(page.locator("body > :last-child pre")).to_contain_text("request_memory = ")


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


def test_pages_are_readable_on_any_screen_and_on_paper(page):
    assert_readable_everywhere(page)
    page.get_by_role("link", name=MARKUP).click()
    page.wait_for_load_state()
    assert_readable_everywhere(page)


def test_the_advice_the_waste_and_the_sort_are_in_view_on_a_phone(page):
    page.set_viewport_size(PHONE)
    for label in ["memory, MB", "wall time, min", "unused memory, GB-hours"]:
        expect(page.locator(f'td[data-label="{label}"]').first).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("navigation", name="Sort")).to_be_in_viewport(ratio=1)
    assert page.evaluate(BROKEN_NUMBERS) == []


def test_kills_are_drawn_and_the_text_agrees_with_the_plot(page):
    page.get_by_role("link", name=MARKUP).click()
    memory = page.locator("section:has(svg)", has=page.get_by_role("heading", name="Memory"))

    def bars(kind):
        titles = memory.locator(f".{kind} title").all_text_contents()
        return [re.findall(r"[\d.]+", title.replace(",", "")) for title in titles]

    assert [(int(count), high) for count, _, high in bars("killed")] == [(30, "4000")]
    assert sum(int(count) for count, _, _ in bars("bar")) == 300
    _, low, high = bars("bar")[-1]
    assert float(low) <= 999 <= float(high)
    expect(memory).to_contain_text("none over 999 MB")


def test_a_task_larger_than_its_window_is_ranked_by_all_its_jobs(crowd):
    unused = sum(
        (job["req_mem_mb"] - job["peak_mem_mb"]) / 1024 * job["wall_s"] / 3600
        for job in crowd_jobs()
        if job["task"] == "large"
    )
    first = crowd.locator("tbody tr").first
    expect(first.locator("a")).to_have_text("generic/large")
    expect(first.locator('[data-label="jobs"]')).to_have_text("2,000")
    expect(first.locator('[data-label^="unused memory"]')).to_have_text(f"{unused:,.0f}")
    expect(crowd.locator(".answer")).to_contain_text(
        "From 28 May 2026 to 4 Jun 2026, 2,483 jobs of 253 tasks"
    )


def test_kills_stand_out_with_what_to_raise_and_unknown_waste_is_not_zero(crowd):
    crowd.locator(".warning a").click()
    first = crowd.locator("tbody tr").first
    expect(first.locator("a")).to_have_text("generic/doomed")
    expect(first.locator(".alarming")).to_have_text(
        ["43 100%: killed for wall time", re.compile(r"60\s→\s\d+ raise")]
    )
    expect(first.locator('[data-label^="unused memory"]')).to_have_text("\N{EN DASH}")
    first.locator("a").click()
    expect(crowd.locator(".warning").first).to_contain_text("Raise the wall time to")


@pytest.mark.parametrize("order", ["unused time", "jobs", "name"])
def test_the_pages_hold_every_task_once(crowd, order):
    crowd.get_by_role("link", name=order, exact=True).click()
    crowd.wait_for_load_state()
    names = task_links(crowd).all_text_contents()
    for _ in range(2):
        crowd.get_by_role("link", name="Next").first.click()
        crowd.wait_for_load_state()
        names += task_links(crowd).all_text_contents()
    assert sorted(names) == sorted({f"generic/{job['task']}" for job in crowd_jobs()})
    expect(crowd.get_by_role("link", name="Next")).to_have_count(0)


def test_two_words_find_tasks_and_the_way_back_keeps_the_search_and_the_page(crowd):
    crowd.get_by_label("Search tasks").fill("FIT  scan")
    crowd.get_by_role("button", name="Search").click()
    crowd.get_by_role("link", name="Last").first.click()
    task_links(crowd).first.click()
    crowd.get_by_role("link", name="All tasks").click()
    expect(crowd.get_by_label("Search tasks")).to_have_value("FIT  scan")
    expect(crowd.get_by_label("Pages").first).to_contain_text("201 to 250 of 250 tasks")


@pytest.mark.parametrize("path", ["task?key=crab/gone", "task?key=", "?sort=x", "no/such/page"])
def test_a_stale_link_gives_a_page_that_leads_back(page, home, path):
    assert page.goto(home + path).status in (400, 404)
    page.get_by_role("link", name="All tasks").click()
    expect(task_links(page)).to_have_count(3)


def test_programs_still_get_json(home):
    assert get(home + "no/such/page").json() == {"error": "no such page"}
    listing = get(home + "api/tasks", q="dyjets").json()
    [row] = listing["tasks"]
    assert (listing["matched"], listing["complete"]) == (1, True)
    assert row["update"] == get(home + "api/advice/crab/DYJets").json()
    assert row["waste"]["wall_hours"] == pytest.approx(300 * (100 - 14.5) / 60, rel=1e-4)


def test_the_page_opens_with_the_account_and_leads_to_the_harmed_tasks(browser, tmp_path):
    lowered = {"JobSizerOriginalRequestMemory": 4096, "RequestMemory": 1024}
    lowered |= {"MemoryProvisioned": 1024, "ResidentSetSize_RAW": 512 * 1024}
    killed = {"JobStatus": 3, "RemoveReason": "Removed due to memory use", "ExitCode": None}
    records = job_ads("helped", range(240), **lowered) + job_ads(
        "harmed", range(40), **lowered | killed
    )
    with demo(tmp_path, records) as address, browser.new_page() as page:
        page.goto(address)
        # Jobs take 14.5 minutes on average: 240 free 3 GB each, and 40 hold 1 GB and 4 cores.
        expect(page.locator("p").first).to_have_text(
            "jobsizer edited 280 of 280 jobs. That freed 164 GB-hours of memory, gave back 0 hours"
            " of requested time, and cost 40 starts and 38.7 core-hours."
        )
        expect(page.locator('[data-label^="unused memory"]').first).to_have_text("29")
        page.get_by_role("link", name="Show the harmed tasks first").click()
        expect(task_links(page)).to_have_text(["crab/harmed", "crab/helped"])
        expect(page.locator("tbody tr").first).to_contain_text("40 by jobsizer")
        assert_readable_everywhere(page)
        task_links(page).first.click()
        expect(page.locator(".warning").first).to_contain_text("a limit that jobsizer had set")


def test_the_list_the_tasks_and_the_report_agree_on_a_pool_with_several_owners(browser, tmp_path):
    history = ROOT / "tests/samples/owners.jsonl.gz"
    total = json.loads(run(binary(), "report", history, "--json"))["total"]
    records = gzip.decompress(history.read_bytes()).decode()
    with demo(tmp_path, records) as address, browser.new_page() as page:
        listed = get(address + "api/tasks", brief="true").json()["totals"]
        for resource, unit in [("memory", "gb_hours"), ("cores", "core_hours")]:
            assert listed["unused"][resource] == pytest.approx(total[f"{resource}_unused_{unit}"])
        counts = [listed["killed"]["memory"], listed["held"], listed["retried"]]
        assert counts == [total["memory_killed"], total["held"], total["retried"]] == [17, 4, 6]

        page.goto(address + "?sort=kills")
        assert_readable_everywhere(page)
        row = page.locator("tbody tr", has_text="user5/-/train")
        expect(row).to_contain_text("5 killed for memory, 2 held for memory; 7 by jobsizer")
        expect(row.locator('[data-label="run again"]')).to_have_text("6 11%")
        row.locator("a").click()
        expect(page.locator(".warning").first).to_contain_text(
            re.compile("5 jobs were killed for memory and 2 jobs were held.* 6 jobs were stopped")
        )
        for task in ["user3/-/model", "user4/-/align", "user4/-/call", "user6/-/merge"]:
            page.goto(f"{address}task?key=htcondor/{task}")
            assert_readable_everywhere(page)
