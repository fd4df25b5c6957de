"""The console's pages with 100,000 concepts and open cases, beside an empty installation."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import console_cases
import console_dictionary
import httpx
from exchange import serving
from measure import FCD, machine

from fcd_app.installation import open_database
from fcd_app.settings import Settings

PASSWORD = "a benchmark's password"
SECONDS_TO_SIGN_IN = 4  # in which the server does its first periodic tasks
OTHER_PAGES = ["", "alerts", "check", "feeds", "applications", "people", "lineage", "flows"]


def server():
    return serving(lambda port: [FCD, "serve", "--port", port])


def install(home):
    os.environ["FCD_HOME"] = str(home)
    command = [FCD, "user", "add", "bench", "--role", "admin"]
    subprocess.run(command, input=PASSWORD, text=True, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def signed_in(url):
    with httpx.Client(base_url=url, timeout=60) as browser:
        token = re.search(r'form-token" content="(\w+)', browser.get("/console/sign-in").text)[1]
        form = {"form_token": token, "name": "bench", "password": PASSWORD}
        assert browser.post("/console/sign-in", data=form).status_code == 303
        yield browser


def milliseconds(addresses, repeats):
    """On a server that has just started: for each page that exists, its times in turn."""
    times = {}
    with server() as (url, _), signed_in(url) as browser:
        time.sleep(SECONDS_TO_SIGN_IN)
        for _ in range(repeats + 1):
            for address in addresses:
                started = time.perf_counter()
                if browser.get(address, follow_redirects=True).status_code == 200:
                    times.setdefault(address, []).append((time.perf_counter() - started) * 1000)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(folder / "full")
        with open_database(Settings()) as database:
            console_dictionary.fill(database, options.size)
        with server():
            message_id = console_cases.open_cases(folder, options.size)
        addresses = [
            *(f"/console/{page}" for page in [*OTHER_PAGES, f"feeds/{console_cases.FEED}"]),
            *console_cases.pages(message_id).values(),
            *console_dictionary.URLS,
        ]
        full = milliseconds(addresses, options.repeats)
        assert list(full) == addresses, set(addresses) - set(full)
        install(folder / "empty")
        empty = milliseconds(addresses, options.repeats)

    print(f"{machine()}; {options.size:,} concepts and open cases; {options.repeats} repeats\n")
    print(
        "| Page | First ms | Median ms | Slowest later | Median when empty |\n|---|--:|--:|--:|--:|"
    )
    for address, (first, *later) in full.items():
        baseline = f"{statistics.median(empty[address]):.0f}" if address in empty else ""
        figures = f"{first:.0f} | {statistics.median(later):.0f} | {max(later):.0f} | {baseline}"
        print(f"| `{address}` | {figures} |")


if __name__ == "__main__":
    main()
