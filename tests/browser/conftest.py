import shutil
from contextlib import closing

import pytest


class Page:
    """The open report, as a reader finds things in it."""

    def __init__(self, browser):
        self.browser, self.driver = browser, browser.driver
        self.open, self.settle = browser.open, browser.settle

    def find(self, selector: str, within=None):
        found = (within or self.driver).find_element("css selector", selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        return self.driver.execute_script(script, selector)

    def figure(self, title: str):
        return self.driver.find_element("xpath", f"//figure[.//h3 = '{title}']")

    def picture(self, within) -> str:
        return self.driver.execute_script("return arguments[0].toDataURL()", self.find("canvas", within))

    def column(self, table: str, name: str) -> list[str]:
        script = "return document.querySelector(arguments[0]).cellIndex + 1"
        index = self.driver.execute_script(script, f"[data-table={table}] th[data-name={name}]")
        return self.texts(f"[data-table={table}] td:nth-child({index})")

    def width(self) -> int:
        return self.driver.execute_script("return document.documentElement.scrollWidth")

    def open_folds(self) -> None:
        """Twice, for the folds that the first ones hold."""
        for _ in range(2):
            self.driver.execute_async_script(
                "document.querySelectorAll('details').forEach(each => each.open = true);"
                "requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))"
            )


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    pytest.importorskip("selenium")
    from bench.browser import Browser

    with closing(Browser()) as started:
        yield started


@pytest.fixture
def page(browser):
    """The test fails if the page logs anything, or asks for anything."""
    yield Page(browser)
    assert browser.complaints() == []
