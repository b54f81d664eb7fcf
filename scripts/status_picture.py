"""Takes the README's picture of the status page: its top in the light theme, beside an area in the dark one.

It needs Debian's chromium and fonts-dejavu-core. Run it as a module, since it uses the tests' helpers.
"""

import os
import tempfile
import time
from pathlib import Path

from provision.cli.status_page.page import render_page
from tests.support.browser import chromium
from tests.support.team_statuses import sample_team

PICTURE = Path(__file__).parent.parent / "docs" / "status.png"
WIDTH, MARGIN = 1040, 8


def photograph(page: str) -> bytes:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        (folder / "status.html").write_text(page, encoding="utf-8")
        browser.open(folder / "status.html", WIDTH)
        top = browser.each(".area", "e.offsetTop")[0] - MARGIN
        (folder / "light.png").write_bytes(browser.screenshot(0, top))
        browser.set_dark(True)
        (folder / "dark.png").write_bytes(browser.screenshot(top, top))
        both = '<body style="margin: 0; display: flex; align-items: start"><img src="light.png"><img src="dark.png">'
        (folder / "both.html").write_text(both)
        browser.open(folder / "both.html", 2 * WIDTH)
        return browser.screenshot(0, top)


if __name__ == "__main__":
    os.environ["TZ"] = "UTC"
    time.tzset()
    PICTURE.write_bytes(photograph(render_page([sample_team()])))
