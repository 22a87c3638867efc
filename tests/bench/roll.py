"""Rolls on 8 trays under a full queue. Usage: python3 -m bench.roll DIRECTORY [ARM...]

Each arm and seed has a real Slurm cluster of its own, and they run side by side. That takes 40
minutes, but little CPU: the jobs sleep. DIRECTORY keeps each result, and none is measured twice.
"""

import argparse
import json
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import Cluster, eventually
from rig.rolls import reboots, script, steps_file

from .roll_plot import plot

TRAYS = {f"n{2 * i + 2:03}": [f"n{2 * i + 1:03}"] for i in range(8)}
ARMS = {
    "drains": ["--no-backfill"],
    "backfill": [],
    "waves": ["--max-trays=2"],
    "update": [],
    "asap-twice": None,
}
UPDATE = "Task=update\nReboot=all\nTask=update\nReboot=all\n"
QUEUE_DEPTH = 400
STATES = ["sinfo", "-hN", "-o%N %T"]
# Jobs of minutes stand for jobs of hours, so the backfill scheduler is sped up to match.
SCHEDULER = "nohold_on_prolog_fail,batch_sched_delay=0,bf_interval=3,bf_resolution=10,bf_window=60"


class Queue:
    """One-node jobs with limits of 1 to `longest` minutes, which use 70 to 95% of them."""

    def __init__(self, cluster, seed, longest):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.longest = longest

    def submit(self, count):
        lines = []
        for _ in range(count):
            limit = self.random.randint(1, self.longest)
            seconds = int(60 * limit * self.random.uniform(0.7, 0.95))
            lines.append(f"sbatch -Q -o/dev/null --no-requeue -t{limit} --wrap 'sleep {seconds}'")
        self.cluster.run("sh", "-e", input="\n".join(lines), timeout=600)

    def top_up(self):
        pending = self.cluster.jobs_in("PENDING")
        self.submit(QUEUE_DEPTH - len(pending))

    def started(self):
        squeue = ["squeue", "-h", "-tall", "-o%T %N %S %e"]
        text = self.cluster.run("env", "SLURM_TIME_FORMAT=%s", *squeue).stdout
        rows = [line.split() for line in text.splitlines() if not line.startswith("PENDING")]
        return [{"state": s, "node": n, "start": int(a), "end": int(b)} for s, n, a, b in rows]


def roll(cluster, queue, options):
    """Returns its planned end, and when each node was back."""
    words = ["reboot", "ALL", "--json", *options]
    planned = json.loads(cluster.sharedio(*words, "--dry-run").stdout)["expected_end"]
    with open(cluster.root / "roll.json", "w+") as log:
        process = cluster.spawn("sharedio", *words, stdout=log)
        while process.poll() is None:
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                queue.top_up()
        log.seek(0)
        events = [json.loads(line) for line in log]
    assert process.returncode == 0, events
    return planned, {n: e["time"] for e in events if e.get("state") == "done" for n in e["nodes"]}


def asap_twice(cluster, queue):
    """A node gets its second reboot once all have had their first."""
    back = {}
    for count in (1, 2):
        cluster.scontrol("reboot", "ASAP", "nextstate=resume", "ALL")
        back.clear()
        while len(back) < len(cluster.machines):
            time.sleep(2)
            queue.top_up()
            for name, state in map(str.split, cluster.run(*STATES).stdout.splitlines()):
                is_back = state in ("idle", "allocated")
                if is_back and len(cluster[name].reboot_commands) == count:
                    back.setdefault(name, time.time())
    return None, back


def run_arm(arm, seed, longest):
    cluster = Cluster(
        TRAYS,
        cpus=1,
        slurm={"SchedulerParameters": SCHEDULER},
        conf={"HostBootTime": 15},
        conf_lines='Task=update Command="{root}/bin/update"\n',
    )
    script(cluster, "update", "true")
    options = [steps_file(cluster, UPDATE)] if arm == "update" else ARMS[arm]
    with cluster:
        queue = Queue(cluster, seed, longest)
        queue.submit(len(cluster.machines))
        eventually(lambda: len(queue.started()) == len(cluster.machines), "a full cluster")
        queue.top_up()
        at_start = [job for job in queue.started() if job["state"] == "RUNNING"]
        began = time.time()
        planned, back = (
            asap_twice(cluster, queue) if options is None else roll(cluster, queue, options)
        )
        assert set(reboots(cluster)) == {2 if arm in ("update", "asap-twice") else 1}
        jobs = queue.started()
        nodes = {}
        for host, clients in TRAYS.items():
            tray = [*clients, host]
            for name in tray:
                own = [job for job in jobs if job["node"] == name]
                nodes[name] = {
                    "reset": min(cluster[node].reboot_commands[0] for node in tray) - began,
                    "back": back[name] - began,
                    "jobs": [(job["start"] - began, job["end"] - began) for job in own],
                }
        harmed = [job for job in jobs if job["state"] not in ("RUNNING", "COMPLETING", "COMPLETED")]
        return {
            "nodes": nodes,
            "harmed": len(harmed) + len(cluster.dead_jobs()),
            "last_limit": max(job["end"] for job in at_start) - began,
            "planned": planned and planned - began,
        }


def idle_minutes(result, until):
    def of(node):
        end = node[until]
        return end - sum(max(0, min(b, end) - max(a, 0)) for a, b in node["jobs"])

    return sum(map(of, result["nodes"].values())) / 60


def figures(result):
    nodes = result["nodes"].values()
    took = max(node["back"] for node in nodes)
    return {
        "idle node-minutes before the first reboot": idle_minutes(result, "reset"),
        "idle node-minutes until back": idle_minutes(result, "back"),
        "jobs killed": result["harmed"],
        "minutes until all are back": took / 60,
        "minutes until the last limit at the start": result["last_limit"] / 60,
        "a tray's own work, in seconds": statistics.median(n["back"] - n["reset"] for n in nodes),
        "the plan's error, in %": 100 * abs((result["planned"] or took) - took) / took,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("arms", nargs="*", default=list(ARMS), help=", ".join(ARMS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--longest", type=int, default=20, help="the longest limit, in minutes")
    parser.add_argument("--plot", type=Path, help="draw drains and backfill for seed 1 here")
    arguments = parser.parse_args()
    arguments.directory.mkdir(exist_ok=True)

    def result_of(arm, seed):
        path = arguments.directory / f"{arm}-{seed}.json"
        if not path.exists():
            path.write_text(json.dumps(run_arm(arm, seed, arguments.longest)))
        return json.loads(path.read_text())

    seeds = range(1, arguments.seeds + 1)
    with ThreadPoolExecutor(len(ARMS) * len(seeds)) as pool:
        runs = {arm: [pool.submit(result_of, arm, s) for s in seeds] for arm in arguments.arms}
    for arm, results in runs.items():
        print(arm)
        each = [figures(result.result()) for result in results]
        for name in each[0]:
            values = [seed[name] for seed in each]
            listed = ", ".join(f"{value:.1f}" for value in values)
            print(f"  {name:44}{statistics.median(values):7.1f}  ({listed})")
    if arguments.plot:
        titles = {"Draining both nodes": "drains", "Backfill": "backfill"}
        arguments.plot.write_text(plot({title: result_of(arm, 1) for title, arm in titles.items()}))


if __name__ == "__main__":
    main()
