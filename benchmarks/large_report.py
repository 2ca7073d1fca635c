"""Time a `segment` report with 200 slides, and 5,000 glomeruli on one: large_report.py RESULTS

RESULTS is a folder that `segment` has filled. Its slides are repeated.
"""

import shutil
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright

from glomkeras.files import read_record
from glomkeras.reports.page import Report


def main(results: Path) -> None:
    views = [
        {"summary": record["summary"]} | record["census"] | read_record(file.with_suffix(".view"))
        for file in sorted(results.glob(".glomkeras/*.json"))
        for record in [read_record(file)]
    ]
    crowded = {key: list(islice(cycle(views[0][key]), 5000)) for key in ("glomeruli", "closeUps")}
    views = [*islice(cycle(views), 199), views[0] | crowded]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Report(Path(folder), "segment")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "write": lambda: report.write_cohort([it["summary"] for it in views], [], {}, views),
            "see the first slide": lambda: (
                page.goto(report.path.as_uri(), wait_until="commit"),
                page.wait_for_selector("#gallery button"),
            ),
            "load the rest": page.wait_for_load_state,
            "choose a slide": page.locator("#slides tbody tr").nth(100).click,
            "choose the crowded one": page.locator("#slides tbody tr").last.click,
            "find a glomerulus": page.locator("#gallery button").first.click,
        }
        for name, step in steps.items():
            began = time.monotonic()
            step()
            print(f"{name}: {time.monotonic() - began:.1f} s")
        print(f"{report.path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
