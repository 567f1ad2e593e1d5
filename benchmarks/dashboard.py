"""Time the dashboard in headless Chromium, live and as a file.

It is usable once it lists memories and a click on one has shown it. The clock starts at navigation.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys

from common import HERDBOOK, Corpus, herdbook, machine, scratch, seed_vault, timed
from playwright.sync_api import sync_playwright
from report import Report, spread

USABLE_MS = 2000


def measure(browser, url, size, runs):
    usable, searched, corpus = [], [], Corpus(1)
    for _ in range(runs):
        with browser.new_context() as context:
            page, query = context.new_page(), corpus.query()
            with timed(usable):
                page.goto(url)
                page.get_by_text(f"{size:,} memories").wait_for()
                page.locator(".card").first.click()
                page.locator(".inspector .markdown").wait_for()
            with timed(searched):
                page.get_by_label("Search memories").fill(query)
                page.get_by_text(f"for “{query}”").wait_for()
                page.locator(".cards[aria-busy=false]").wait_for(state="attached")
    return usable, searched


def miscounted(browser, url, vault):
    """The filters whose count on the page is not that of `herdbook list`."""
    with browser.new_context() as context:
        page, wrong, count = context.new_page(), [], 0
        page.goto(url)
        page.locator(".card").first.wait_for()
        for facet in ("Type", "Profile", "Author", "Tag"):
            group = page.locator(".side").get_by_role("group", name=facet)
            for choice in group.locator("[aria-pressed]").all():
                value, shown = choice.locator("span").all_inner_texts()
                flags = {"--profile": "all"} | {f"--{facet.lower()}": value}
                total = listed(vault, *(word for pair in flags.items() for word in pair))
                count += 1
                wrong += [f"{value}: {shown}, not {total:,}"] * (shown != f"{total:,}")
        return wrong, count


def listed(vault, *flags):
    return herdbook(vault, "list", "--limit", "1", *flags)["total"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on the PATH.")
    print(machine())
    report = Report()
    with scratch() as home, sync_playwright() as playwright:
        vault, file, saving = home / "vault", home / "page.html", []
        seed_vault(vault, Corpus(), options.size)
        with timed(saving):
            herdbook(vault, "dashboard", "--no-open", "--output", file)
        total = listed(vault, "--profile", "all")
        report.heading(f"{total:,} memories")
        report.row("writing the file", f"{saving[0]:,.0f} ms, {file.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(
            executable_path=chromium, chromium_sandbox=os.getuid() != 0
        )
        command = [HERDBOOK, "dashboard", "--no-open", "--json", "--vault", vault]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                urls = {"live": json.loads(server.stdout.readline())["url"], "file": file.as_uri()}
                for label, url in urls.items():
                    usable, searched = measure(browser, url, total, options.runs)
                    met = statistics.median(usable) <= USABLE_MS
                    report.row(f"{label}: usable", spread(usable), f"at most {USABLE_MS} ms", met)
                    report.row(f"{label}: a search, as typed", spread(searched))
                wrong, count = miscounted(browser, urls["live"], vault)
                figure = "; ".join(wrong) or f"all {count} agree"
                report.row(
                    "counts of the filters", figure, "as `herdbook list`", count and not wrong
                )
            finally:
                server.terminate()
    sys.exit(report.status)


if __name__ == "__main__":
    main()
