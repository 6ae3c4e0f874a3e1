import os

import pytest
from playwright.sync_api import sync_playwright
from support import ROOT, run, tool

pytest.register_assert_rewrite("pages")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """What a client needs to know of a real broker, by the name of the file that holds it."""
    folder, script = tmp_path_factory.mktemp("kafka"), ROOT / "tests/system/kafka"
    try:
        run(script, "start", folder, env=os.environ | {"KAFKA_SECURE": "1"})
        names = ["address", "secure-address", "ca.pem", "username", "password"]
        yield {name: (folder / name).read_text().strip() for name in names}
    finally:
        run(script, "stop", folder)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=tool("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()
