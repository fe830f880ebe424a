"""The picture in the README: a report, from its finding down to its first table.

python -m benchmarks.report_picture QUICK_START_FOLDER [docs/images/report.png]
"""

import sys
from pathlib import Path

from tests.browser import opened

WIDTH = 1200

if __name__ == "__main__":
    folder, picture = [*sys.argv[1:], "docs/images/report.png"][:2]
    with opened(
        Path(folder) / "report.html", viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5
    ) as page:
        last = page.locator("table").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 8}
        page.screenshot(path=picture, full_page=True, clip=clip)
