#!/usr/bin/python3
"""Times the plan of a roll, and `sharedio status`, on a real slurmctld with 10,000 node records.

Needs root. No slurmd runs: the jobs are allocations. Each figure is the median of its runs.
"""

import argparse
import json
import random
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rig import Cluster, eventually

RACK = 250
LIMITS = "--max-trays=200 --canary=2 --max-failed=5 --max-per=partition=3% --max-per=switch=2"
LIMITS += " --window=08:00-16:00 --deadline=60d"
# The commands take turns, so that a change in the machine's load meets them all.
TIMER = """
import json, subprocess, sys, time
def seconds(command):
    start = time.perf_counter()
    subprocess.run(command.split(), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start
print(json.dumps([[seconds(c) for c in sys.argv[2:]] for _ in range(int(sys.argv[1]))]))
"""


class LargeCluster(Cluster):
    def __init__(self, racks):
        lines = "NodeName=DEFAULT State=IDLE\n" + "".join(
            f"NodeName=n[{RACK * i + 1:05}-{RACK * (i + 1):05}] NodeAddr=127.1.{i}.[1-{RACK}]\n"
            for i in range(racks)
        )
        slurm = {"SlurmdTimeout": 0, "PrologFlags": None, "MessageTimeout": 100}
        slurm["TopologyPlugin"] = "topology/tree"
        trays = f"Trays=n[00001-{RACK * racks:05}]\n"
        super().__init__({}, slurm=slurm, slurm_lines=lines, conf_lines=trays, protected=False)
        leaves = range(RACK * racks // 50)
        tree = [f"SwitchName=s{i} Nodes=n[{50 * i + 1:05}-{50 * i + 50:05}]\n" for i in leaves]
        top = f"SwitchName=top Switches=s[0-{leaves[-1]}]\n"
        (self.root / "etc/topology.conf").write_text("".join(tree) + top)

    def start_controller(self):
        # While its first call to the nodes is unanswered, Slurm takes them to be up.
        listen = "import socket, signal; s = socket.create_server(('', 6818)); signal.pause()"
        self.spawn(sys.executable, "-c", listen)
        eventually(lambda: self.run("ss", "-Hltn", "sport = 6818").stdout, "the listener")
        super().start_controller()


def fill(cluster, nodes, jobs):
    limits = random.Random(1)
    size = max(1, nodes * 9 // 10 // jobs)
    lines = [f"salloc -Q --no-shell -I5 -N{size} -t{limits.randint(60, 2880)}" for _ in range(jobs)]
    cluster.run("sh", "-e", input="\n".join(lines), timeout=900)


def queries(cluster, *arguments):
    before = cluster.requests_by_type()
    cluster.sharedio(*arguments)
    after = cluster.requests_by_type()
    reads = [kind for kind in after if kind.endswith(("_INFO", "_SINGLE")) and "STATS" not in kind]
    return sum(after[kind] - before.get(kind, 0) for kind in reads)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--racks", type=int, default=40, help=f"of {RACK} nodes each")
    parser.add_argument("--jobs", type=int, default=1000, help="which fill 90%% of the nodes")
    parser.add_argument("--runs", type=int, default=11)
    arguments = parser.parse_args()
    nodes = RACK * arguments.racks
    commands = ["sinfo -N", "sharedio status", "sharedio status --json"]
    plan_all = "sharedio reboot ALL --dry-run"
    commands += [plan_all, f"{plan_all} --no-preflight", f"{plan_all} --no-preflight {LIMITS}"]
    with LargeCluster(arguments.racks) as cluster:
        jobs = arguments.jobs
        fill(cluster, nodes, jobs)
        plan = json.loads(cluster.sharedio("reboot", "ALL", "--dry-run", "--json").stdout)
        busy = sum(bool(tray["jobs"]) for tray in plan["trays"])
        print(
            f"{nodes} nodes, {jobs} jobs, {len(plan['trays'])} trays planned, {busy} of them busy"
        )
        rounds = cluster.run(sys.executable, "-c", TIMER, arguments.runs, *commands, timeout=900)
        medians = [
            statistics.median(times) for times in zip(*json.loads(rounds.stdout), strict=True)
        ]
        for command, median in zip(commands, medians, strict=True):
            print(f"{1000 * median:6.0f} ms {median / medians[0]:5.2f} times sinfo -N: {command}")
        for count in (2, 100, nodes):
            asked = queries(
                cluster, "reboot", f"n[00001-{count:05}]", "--dry-run", "--no-preflight"
            )
            print(f"queries to plan {count // 2:5} trays: {asked}")


if __name__ == "__main__":
    main()
