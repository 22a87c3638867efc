#!/usr/bin/python3
"""Reboots many idle trays from the controller at once, while a long queue is held.

Needs root. The nodes are records with no slurmd and no daemon, so each seal waits 7 s to be saved.
"""

import argparse
import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from cluster.test_many_trays import Records

# Submits ten times a second, until `told` has that many lines or the time is up.
SUBMITTER = """
import json, pathlib, subprocess, sys, time
times, end = [], time.monotonic() + float(sys.argv[2])
while len(pathlib.Path("told").read_text().split()) < int(sys.argv[1]) and time.monotonic() < end:
    start = time.perf_counter()
    subprocess.run("sbatch -Q -H -o /dev/null --wrap true".split(), check=True)
    times.append(time.perf_counter() - start)
    time.sleep(0.1)
print(json.dumps(sorted(times)))
"""


def time_sbatch(cluster, nodes, seconds):
    output = cluster.run(sys.executable, "-c", SUBMITTER, nodes, seconds, timeout=seconds + 200)
    times = [1000 * t for t in json.loads(output.stdout)]
    median, p99 = times[len(times) // 2], times[len(times) * 99 // 100]
    return f"median {median:.0f} ms, p99 {p99:.0f} ms, of {len(times)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trays", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=20000)
    parser.add_argument("--timeout", type=int, default=300, help="seconds")
    arguments = parser.parse_args()
    nodes, jobs = 2 * arguments.trays, arguments.jobs
    bmc = 'case $1 in *[[,]*) scontrol show hostnames "$1" ;; *) echo "$1" ;; esac >>told'
    with Records(arguments.trays, bmc, MaxJobCount=2 * jobs + 10000, MaxArraySize=jobs) as cluster:
        told = cluster.root / "jobs/told"
        told.touch()
        array = ["sbatch", "--parsable", "-H", "-o/dev/null", f"-a0-{jobs - 1}", "--wrap=true"]
        number = cluster.run(*array).stdout.strip()
        # An update splits the array into records.
        cluster.scontrol("update", f"jobid={number}_[1-{jobs - 1}]", "comment=x", timeout=900)
        print("sbatch before:", time_sbatch(cluster, nodes, 15))
        cluster.run("sdiag", "--reset")
        start = time.monotonic()
        cluster.scontrol("reboot", f"n[00001-{nodes:05}]")
        print("sbatch meanwhile:", time_sbatch(cluster, nodes, arguments.timeout))
        seconds = time.monotonic() - start
        print(f"{len(told.read_text().split())} of {nodes} nodes told to reboot in {seconds:.0f} s")
        print(cluster.requests_by_type().get("REQUEST_JOB_INFO", 0), "downloads of the job table")


if __name__ == "__main__":
    main()
