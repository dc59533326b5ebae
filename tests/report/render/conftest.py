import pytest
from playwright.sync_api import sync_playwright
from support.projects import needs


@pytest.fixture(scope="module")
def browser():
    path = needs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
