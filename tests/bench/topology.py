#!/usr/bin/python3
"""Times `sharedio topology`: beside ibnetdiscover on ibsim, on a real dump, and as dumps grow.

Needs root, for ibsim's network namespace. Each figure is the median of its runs.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/topology"))
from fat_tree import ibsim, three_levels  # noqa: E402


def seconds(argv):
    start = time.perf_counter()
    subprocess.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def median_seconds(commands, runs):
    """The commands take turns, so that a change in the machine's load meets them all."""
    rounds = [[seconds(argv) for argv in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def peak_megabytes(argv):
    # A child of ours would start with this interpreter's peak as its own.
    timed = ["/usr/bin/time", "--format=%M", *argv]
    return int(subprocess.run(timed, capture_output=True, check=True).stderr.split()[-1]) / 1024


def live(command, hosts, runs):
    with tempfile.TemporaryDirectory() as directory, ibsim(three_levels(hosts), directory) as sim:
        ours = sim.command(*command, "--nodes", f"n[000000-{hosts - 1:06}]")
        alone, whole = median_seconds([sim.command("ibnetdiscover"), ours], runs)
    print(
        f"live, {hosts} hosts: {whole:.3f} s, ibnetdiscover {alone:.3f} s, "
        f"{whole / alone:.2f} times (target: at most 1.1)"
    )


def real_dump(command, runs):
    dump = ROOT.parent / "shared/data/fabrics/selene-compute.ibnd"
    if not dump.exists():
        print(f"skipped: no {dump}")
        return
    [taken] = median_seconds([[*command, "--from", dump]], runs)
    print(f"{dump.name}: {1000 * taken:.1f} ms (target: at most 50)")


def growth(command, runs):
    sizes = [10_000, 100_000]
    with tempfile.TemporaryDirectory() as directory:
        dumps = [Path(directory, str(hosts)) for hosts in sizes]
        for dump, hosts in zip(dumps, sizes, strict=True):
            dump.write_text(three_levels(hosts).dump())
        commands = [[*command, "--from", dump] for dump in dumps]
        times = median_seconds(commands, runs)
        peaks = [peak_megabytes(argv) for argv in commands]
        for dump, taken, peak in zip(dumps, times, peaks, strict=True):
            size = dump.stat().st_size / 1e6
            print(f"dump, {dump.name} hosts ({size:.1f} MB): {1000 * taken:.1f} ms, {peak:.1f} MiB")
    print(
        f"growth: time {times[1] / times[0]:.1f} times, memory {peaks[1] / peaks[0]:.1f} times "
        "(target: at most 12)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a release build")
    parser.add_argument("--only", choices=["live", "dumps"])
    options = parser.parse_args()
    command = [options.build.resolve() / "bin/sharedio", "topology"]
    if options.only != "live":
        real_dump(command, runs=21)
        growth(command, runs=11)
    if options.only != "dumps":
        live(command, 1_000, runs=9)
        live(command, 10_000, runs=3)


if __name__ == "__main__":
    main()
