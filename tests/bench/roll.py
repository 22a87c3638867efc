#!/usr/bin/python3
"""Idle node-minutes of `sharedio reboot ALL` on 8 trays, with backfill and with drains alone.

Two real Slurm clusters run side by side, with the same seeded queue. Needs root and 25 minutes,
but little CPU: the jobs sleep.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rig import Cluster, eventually

TRAYS = {f"n{2 * i + 2:03}": [f"n{2 * i + 1:03}"] for i in range(8)}
ARMS = {"Draining both nodes": ["--no-backfill"], "Backfill": []}
QUEUE_DEPTH = 400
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


def run_arm(options, seed, longest):
    with Cluster(TRAYS, cpus=1, slurm={"SchedulerParameters": SCHEDULER}) as cluster:
        queue = Queue(cluster, seed, longest)
        queue.submit(len(cluster.machines))
        eventually(lambda: len(queue.started()) == len(cluster.machines), "a full cluster")
        queue.top_up()
        at_start = [job for job in queue.started() if job["state"] == "RUNNING"]
        began = time.time()
        with open(cluster.root / "roll.json", "w+") as log:
            roll = cluster.spawn("sharedio", "reboot", "ALL", "--json", *options, stdout=log)
            while roll.poll() is None:
                try:
                    roll.wait(10)
                except subprocess.TimeoutExpired:
                    queue.top_up()
            log.seek(0)
            events = [json.loads(line) for line in log]
        assert roll.returncode == 0, events
        assert all(len(m.reboot_commands) == 1 for m in cluster.machines.values())
        jobs = queue.started()
        nodes = {}
        for event in events:
            for name in event["nodes"] if event.get("state") == "done" else ():
                reset = min(cluster[node].reboot_commands[0] for node in event["nodes"])
                limits = [job["end"] for job in at_start if job["node"] in event["nodes"]]
                nodes[name] = {
                    "reset": reset - began,
                    "back": event["time"] - began,
                    "allowed": max(limits, default=began) - began,
                    "jobs": [
                        (job["start"] - began, job["end"] - began)
                        for job in jobs
                        if job["node"] == name
                    ],
                }
        harmed = [job for job in jobs if job["state"] not in ("RUNNING", "COMPLETING", "COMPLETED")]
        return {"nodes": dict(sorted(nodes.items())), "harmed": len(harmed)}


def figures(arm):
    nodes = arm["nodes"].values()
    waiting = sum(
        node["reset"] - sum(max(0, min(b, node["reset"]) - max(a, 0)) for a, b in node["jobs"])
        for node in nodes
    )
    across = sum(a < node["reset"] < b for node in nodes for a, b in node["jobs"])
    return {
        "idle node-minutes before the reboots": waiting / 60,
        "with the reboots": (waiting + sum(n["back"] - n["reset"] for n in nodes)) / 60,
        "jobs killed": arm["harmed"] + across,
        "done after, minutes": max(node["back"] for node in nodes) / 60,
        "last limit of the jobs at the start, minutes": max(n["allowed"] for n in nodes) / 60,
        "latest reboot past its tray's limit, seconds": max(
            node["reset"] - node["allowed"] for node in nodes
        ),
    }


def plot(arms):
    """A row for each node, from the command to the end of its roll."""
    colours = {"job": "#9db8d2", "job started while waiting": "#2a6f4e", "idle": "#e4572e"}
    colours["reboot"] = "#222222"
    span = max(node["back"] for arm in arms.values() for node in arm["nodes"].values())
    left, width, row = 50, 720, 11
    parts = []

    def text(x, y, words, extra=""):
        parts.append(f'<text x="{x:.0f}" y="{y}"{extra}>{words}</text>')

    def box(x, y, length, kind):
        size = f'width="{length:.1f}" height="{row - 2}"'
        parts.append(f'<rect x="{x:.1f}" y="{y}" {size} fill="{colours[kind]}"/>')

    def bar(y, start, end, kind):
        start = max(start, 0)
        if end > start:
            box(left + width * start / span, y, width * (end - start) / span, kind)

    y = 10
    for title, arm in arms.items():
        idle = figures(arm)["idle node-minutes before the reboots"]
        text(left, y + 12, f"{title}: {idle:.1f} idle node-minutes", ' font-size="13"')
        y += 20
        over = max(node["back"] for node in arm["nodes"].values())
        for i, (name, node) in enumerate(arm["nodes"].items()):
            text(15, y + 8, name)
            bar(y, 0, node["reset"], "idle")
            for start, end in node["jobs"]:
                filler = 0 < start < node["reset"]
                bar(y, start, min(end, over), "job started while waiting" if filler else "job")
            bar(y, node["reset"], node["back"], "reboot")
            y += row + 3 * (i % 2)
        for minute in range(0, int(span / 60) + 1, 2):
            text(
                left + width * 60 * minute / span, y + 10, f"{minute} min", ' text-anchor="middle"'
            )
        y += 25
    for i, kind in enumerate(colours):
        box(left + 180 * i, y, 20, kind)
        text(left + 180 * i + 25, y + 8, kind)
    size = f'width="{left + width + 30}" height="{y + 20}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="10">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--longest", type=int, default=20, help="the longest limit, in minutes")
    parser.add_argument("--plot", type=Path, help="write the nodes' time here, as SVG")
    parser.add_argument("--data", type=Path, help="write the nodes' time here, as JSON")
    arguments = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda o: run_arm(o, arguments.seed, arguments.longest), ARMS.values())
        arms = dict(zip(ARMS, runs, strict=True))
    if arguments.data:
        arguments.data.write_text(json.dumps(arms))
    drained, backfilled = (figures(arm) for arm in arms.values())
    print(f"{'':46}{'drains':>8}{'backfill':>10}{'ratio':>7}")
    for i, (name, value) in enumerate(drained.items()):
        ratio = f"{backfilled[name] / value:7.2f}" if i < 2 else ""
        print(f"{name:46}{value:8.1f}{backfilled[name]:10.1f}{ratio}")
    if arguments.plot:
        arguments.plot.write_text(plot(arms))


if __name__ == "__main__":
    main()
