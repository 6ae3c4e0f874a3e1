"""The pages of `backtest` and `report`, in headless Chromium."""

import pytest
from pages import as_csv, assert_readable_everywhere, generic_job
from support import binary, run

LONG_NAME = "an_unbroken_name_" * 8


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    more = {"cores": 4, "cpu_s": 1200, "peak_disk_mb": 500, "req_disk_mb": 2_000_000}
    jobs = [generic_job(LONG_NAME, number, owner="a", **more) for number in range(600)]
    jobs += [
        generic_job(
            "follows",
            number,
            owner="b",
            input_mb=10 * (1 + number % 50),
            peak_mem_mb=60 * (1 + number % 50),
        )
        for number in range(400)
    ]
    jobs += [generic_job("grows", number, owner=LONG_NAME, **more) for number in range(300)]
    jobs += [
        generic_job("grows", 320, owner=LONG_NAME, wall_s=3000, peak_mem_mb=3000),
        generic_job("grows", 321, owner=LONG_NAME, peak_mem_mb=4000, ok=0),
    ]
    path = tmp_path_factory.mktemp("history") / "jobs.csv"
    path.write_text(as_csv(jobs))
    return path


@pytest.mark.parametrize("command", ["backtest", "report"])
def test_the_page_is_readable_and_says_what_the_terminal_does(browser, history, tmp_path, command):
    text = " ".join(run(binary(), command, history, "--html", tmp_path / "page.html").split())
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("svg").count() >= 3
    assert_readable_everywhere(page)

    # Only the page goes on to plot some tasks.
    shared = page.evaluate("""() => {
        const parts = [...document.querySelectorAll('h2, p:not(.figures p), li, td:not(.empty)')];
        const end = parts.findIndex(part => part.textContent.startsWith('The task '));
        return parts.slice(0, end < 0 ? undefined : end).map(part => part.firstChild.textContent);
    }""")
    assert len(shared) > 20
    assert [part for part in shared if " ".join(part.split()) not in text] == []
    page.close()
