"""Take the README's pictures in a temporary demo installation: python -m docs.pictures"""

import re
import secrets
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from tests.chromium import MISSING, find_chromium, launch
from tests.installation import Installation

IMAGES = Path(__file__).parent / "images"
MAX_BYTES = 250_000
TIMEOUT_MS = 120_000


def sign_in(page: Page, start_output: str) -> None:
    page.goto(re.findall(r"http://\S+/accounts/\S+", start_output)[0])
    password = secrets.token_urlsafe()
    expect(page.get_by_role("heading", name="Choose a password")).to_be_visible()
    for field in page.locator("input[type=password]").all():
        field.fill(password)
    page.get_by_role("button", name="Save and sign in").click()


def open_activity(page: Page) -> None:
    for link in ("Finance (demo)", "monthly_close", "variances"):
        page.get_by_role("main").get_by_role("link", name=link).first.click()
        page.wait_for_load_state("networkidle")
    expect(page.get_by_role("heading", name="variances")).to_be_visible()
    page.get_by_role("tab", name="Operations").click()
    page.get_by_role("button", name="Runtime parameters", exact=True).click()


def run(page: Page) -> None:
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_label("Run every activity").check()
    page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#run-state")).to_have_text("Succeeded")
    page.get_by_role("row", name="each_entity").locator("a.fold").click()
    expect(page.get_by_role("row", name="each_entity").locator("a.fold")).to_have_attribute("aria-expanded", "true")
    page.get_by_role("link", name="variances", exact=True).click()
    expect(page.locator("#panel-title")).to_have_text("variances")


def save(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_load_state("networkidle")
    picture = page.screenshot(animations="disabled")
    if len(picture) > MAX_BYTES:
        sys.exit(f"{name} has {len(picture)} bytes, but the limit is {MAX_BYTES}.")
    IMAGES.mkdir(exist_ok=True)
    (IMAGES / name).write_bytes(picture)


def take_pictures(page: Page) -> None:
    open_activity(page)
    save(page, "dtp.png")
    # The first run of a fresh installation spends its time opening connections.
    address = page.url
    for _ in range(3):
        page.goto(address)
        run(page)
    save(page, "run.png")


def main() -> None:
    program = find_chromium() or sys.exit(MISSING)
    expect.set_options(timeout=TIMEOUT_MS)
    with Installation("--demo") as tierflow, sync_playwright() as playwright:
        page = launch(playwright, program).new_page(viewport={"width": 1440, "height": 810})
        page.set_default_timeout(TIMEOUT_MS)
        sign_in(page, tierflow.output())
        take_pictures(page)


if __name__ == "__main__":
    main()
