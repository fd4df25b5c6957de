"""What each shortcut earns. One that earns less than a fifth on its path is to be removed.

A shortcut is a second, faster way to a result. Each is switched off in turn, in the manager's
process, which this script then starts itself: `shortcuts.py without NAME serve ...`.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

MESH_SHORTCUTS = {
    "the reader of small XML messages": {"fcd.readers.xml.message.read_small": lambda *_: None},
    "templates of results": {
        "fcd_manager.connectors.front_door.result_texts._fits_a_template": lambda _: False,
    },
    "a few records as plain lists": {
        "fcd_manager.submissions.records.FEW_RECORDS": 0,
        "fcd_runtime.storage.payloads.FEW_RECORDS": 0,
    },
}
EARLIER_FAILURES = "the look at earlier failures"
SHORTCUTS = {
    "nothing": {},
    **MESH_SHORTCUTS,
    EARLIER_FAILURES: {
        "fcd_manager.publish.earlier_failures.EarlierFailures.may_include": lambda *_: True
    },
}


def run_without(name, arguments):
    from fcd_app.cli import main, tune_process

    tune_process()  # before the patches import Polars
    for target, replacement in SHORTCUTS[name].items():
        mock.patch(target, replacement).start()
    sys.argv[1:] = arguments
    main()


def serving_without(name, *options):
    from exchange import serving

    command = [sys.executable, __file__, "without", name, "serve", *options]
    return serving(lambda port: [*command, "--port", port])


def in_turns(names, repeats):
    return [name for turn in range(repeats) for name in names[:: -1 if turn % 2 else 1]]


def print_savings(title, figures):
    medians = {name: statistics.median(own) for name, own in figures.items()}
    print(f"\n| Without | {title} | The shortcut saves |\n|---|--:|--:|")
    for name, median in medians.items():
        print(f"| {name} | {median:,.2f} | {1 - medians['nothing'] / median:.0%} |", flush=True)


def on_the_mesh(folder, messages, repeats):
    import mesh

    figures = defaultdict(list)
    with mesh.broker_and_database(folder) as brokers, ExitStack() as running:
        for service in set(mesh.SERVICES) - {mesh.MANAGER}:
            mesh.start_service(service, running)
        for name in in_turns(["nothing", *MESH_SHORTCUTS], repeats):
            with serving_without(name, "--only", mesh.MANAGER):
                for count in (messages // 4, messages):  # the first warms up
                    sent = mesh.messages_of(folder, count, 1)
                    seconds = mesh.run(brokers, mesh.TOPICS["mesh"], sent, None).seconds
                    mesh.wait_until_recorded()
            figures[name].append(1000 * seconds / messages)
    print_savings("ms a one-record message, flat out", figures)


def after_a_load(folder, repeats):
    """The shortcut serves feeds whose rules compare records by more than their key."""
    import polars as pl
    from exchange import fcd, set_up

    from icsapi import Client

    figures, load = defaultdict(list), folder / "suppliers.csv"
    record = pl.read_csv(load, infer_schema=False, n_rows=1).row(0, named=True) | {"id": "new"}
    rules = folder / "comparing.yaml"
    rules.write_text((folder / "rules.yaml").read_text() + "  - {term: iban, unique: true}\n")
    for turn, name in enumerate(in_turns(["nothing", EARLIER_FAILURES], repeats)):
        os.environ["FCD_HOME"] = str(folder / f"home{turn}")
        token, _ = set_up(folder)
        fcd("feed", "set", "w", "--rules", rules, "--compatibility", "none")
        with serving_without(name) as (url, _), Client(url, token) as sender:
            assert sender.result(sender.publish(load, to="b", feed="w"), 600, fetch=False)
            started = time.perf_counter()
            assert sender.result(sender.publish([record], to="b", feed="w"), 600, fetch=False)
            figures[name].append(time.perf_counter() - started)
    print_savings("s for one record right after a large load", figures)


def main():
    from measure import machine, make_workload

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=6000)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large load")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"{machine()}; median of {options.repeats}")
    with tempfile.TemporaryDirectory() as name:
        make_workload(options.rows, Path(name))
        after_a_load(Path(name), options.repeats)
        on_the_mesh(Path(name), options.messages, options.repeats)


if __name__ == "__main__":
    if sys.argv[1:2] == ["without"]:
        run_without(sys.argv[2], sys.argv[3:])
    else:
        main()
