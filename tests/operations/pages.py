"""What the tests of every page share: a server, and checks of layout and print."""

import csv
import io
from contextlib import contextmanager

from pypdf import PdfReader
from support import binary, free_port, serve

PHONE = {"width": 390, "height": 800}
# What is left of A4 within the margins of the style sheet, in CSS pixels.
A4_TEXT = {"width": 688, "height": 1017}
START_S = 1_780_000_000

OFF_THE_PAGE = """() => [...document.querySelectorAll('body *')]
    .filter(element => !element.closest('svg *'))
    .filter(element => element.getBoundingClientRect().right > innerWidth + 1
        || element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1)
    .map(element => element.outerHTML.slice(0, 120))"""
OVERLAPPING = """() => {
    const parts = [...document.querySelectorAll('svg, table, p, h1, h2, h3, ol, ul, pre')];
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    return parts.flatMap((a, index) => parts.slice(index + 1)
        .filter(b => overlap(a.getBoundingClientRect(), b.getBoundingClientRect()))
        .map(b => `${a.tagName} over ${b.tagName}`));
}"""
BROKEN_NUMBERS = """() => [...document.querySelectorAll('td:not(.text)')].flatMap(cell =>
    [...cell.firstChild.data.matchAll(/[0-9][0-9,.]*/g)].filter(number => {
        const range = new Range();
        range.setStart(cell.firstChild, number.index);
        range.setEnd(cell.firstChild, number.index + number[0].length);
        return range.getClientRects().length > 1;
    }).map(number => number[0]))"""
CROSSED_LABELS = """() => [...document.querySelectorAll('svg')].flatMap(plot => {
    const labels = [...plot.querySelectorAll('text')], frame = plot.getBoundingClientRect();
    const box = label => label.getBoundingClientRect();
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    const outside = a => a.left < frame.left - 8 || a.right > frame.right + 8;
    return labels.filter((a, index) => outside(box(a))
        || labels.slice(index + 1).some(b => overlap(box(a), box(b))))
        .map(label => label.textContent);
})"""
HIDDEN_VALUES = """() => [...document.querySelectorAll('td:not(.empty)')]
    .filter(cell => !cell.checkVisibility()).map(cell => cell.textContent)"""


@contextmanager
def demo(folder, records, *flags):
    """The address of the status page for these records."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "jobs").write_text(records)
    command = [binary(), "demo", folder / "jobs", "--serve", "--listen", address, *flags]
    with serve(folder / "log", *command) as server:
        server.wait_until(lambda: "the status page is at" in server.log.read_text())
        yield f"http://{address}/"


def generic_job(task, number, **fields):
    """A success of 10 to 19 minutes, which ends five minutes after the one before it."""
    return {
        "task": task,
        "job_id": number,
        "end_time": START_S + 300 * number,
        "wall_s": 600 + 60 * (number % 10),
        "peak_mem_mb": 900 + number % 100,
        "req_mem_mb": 4000,
        "req_wall_min": 600,
        "ok": 1,
    } | fields


def as_csv(jobs):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for job in jobs for name in job}))
    writer.writeheader()
    writer.writerows(jobs)
    return text.getvalue()


def assert_readable(page):
    assert page.evaluate(OFF_THE_PAGE) == []
    assert page.evaluate(OVERLAPPING) == []
    assert page.evaluate(CROSSED_LABELS) == []
    assert page.evaluate(HIDDEN_VALUES) == []


def assert_readable_everywhere(page):
    for size in [PHONE, {"width": 1110, "height": 800}, {"width": 1280, "height": 800}]:
        page.set_viewport_size(size)
        assert_readable(page)
    page.set_viewport_size(A4_TEXT)
    page.emulate_media(media="print", color_scheme="dark")
    assert_readable(page)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    pdf = PdfReader(io.BytesIO(page.pdf(format="A4")))
    printed = "".join("".join(sheet.extract_text().split()) for sheet in pdf.pages)
    for value in page.locator("td:not(.empty):not(.text)").all_inner_texts():
        assert value.split()[0] in printed
    page.emulate_media(media="screen", color_scheme="light")
