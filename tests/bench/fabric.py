"""`sharedio fabric`. Usage: python3 -m bench.fabric [sweep] [seeds] [growth] [page]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import eventually
from topology.fat_tree import ibsim, three_levels
from topology.faults import try_seed
from topology.test_fabric_dumps import open_browser
from topology.tools import SHAREDIO, sharedio

from .topology import median_seconds, peak_megabytes

QUIET = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)


def sweep(directory):
    """On a sound fabric, with no Slurm. ibqueryerrors needs a subnet manager that still runs."""
    for hosts in (1000, 6000):
        with ibsim(three_levels(hosts), directory) as simulator:
            manager = subprocess.Popen(simulator.command(*simulator.opensm(), "--sweep=0"), **QUIET)
            eventually(
                lambda: "Summary" in simulator.run("ibqueryerrors").stdout, "OpenSM", 300, 10
            )
            time.sleep(10)
            commands = [[SHAREDIO, "fabric"], ["ibqueryerrors"], ["iblinkinfo"]]
            ours, errors, links = median_seconds([simulator.command(*c) for c in commands], 5)
            manager.kill()
        print(
            f"{hosts}: {ours:.2f} s; ibqueryerrors {errors:.2f} s ({ours / errors:.2f} times); "
            f"with iblinkinfo {errors + links:.2f} s ({ours / (errors + links):.2f} times)"
        )


def seeds(directory):
    """The tests have the first twelve, so these are others."""
    results = {seed: try_seed(seed, directory) for seed in range(1000, 1200)}
    for seed, (due, found) in results.items():
        if due != found:
            print(f"seed {seed}: missed {due - found}, false {found - due}")
    faults = sum(len(due) for due, _ in results.values())
    print(
        f"{sum(due == found for due, found in results.values())} of 200 right, with {faults} faults"
    )


def growth(directory):
    commands = []
    for hosts in (1000, 10_000):
        (directory / str(hosts)).write_text(three_levels(hosts).dump())
        commands.append([SHAREDIO, "fabric", "--from", directory / str(hosts)])
    times, peaks = median_seconds(commands, 11), [peak_megabytes(c) for c in commands]
    print(
        f"{1000 * times[0]:.0f} to {1000 * times[1]:.0f} ms, {peaks[0]:.0f} to {peaks[1]:.0f} MiB"
    )


def page(directory):
    file = directory / "page.html"
    dump = three_levels(10_000).dump()
    file.write_text(sharedio("fabric", "--from", "-", "--format=html", stdin=dump).stdout)
    with open_browser() as browser:
        start = time.monotonic()
        browser.get(file.as_uri())
        browser.find_element("id", "search").send_keys("n009999\n")
        assert "n009999" in browser.find_element("css selector", "tr.chosen").text
        print(
            f"{file.stat().st_size / 1e6:.2f} MB; searched after {time.monotonic() - start:.2f} s"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["sweep", "seeds", "growth", "page"]:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](Path(scratch))
