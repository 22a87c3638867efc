#!/usr/bin/python3
"""Random reboots of a real cluster under a full queue, while daemons, slurmctld and the network
between partners fail. Exits 1 if a job dies, a request is lost or repeated, or a drain is left."""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from rig import Cluster, eventually  # noqa: E402
from rig.checks import await_rest  # noqa: E402
from rig.slurm import Job  # noqa: E402

PATIENCE = 300


def cluster_options(trays):
    return {
        "trays": {f"n{2 * i + 2:03}": [f"n{2 * i + 1:03}"] for i in range(trays)},
        "cpus": 1,
        "slurm": {"ResumeTimeout": 180},
    }


class Soak:
    def __init__(self, cluster, reboots, seed):
        self.cluster = cluster
        self.seed = seed
        self.turns = iter(range(reboots))
        self.asked = Counter()
        self.faults = Counter()
        self.over = threading.Event()
        self.controller = threading.Lock()  # Held while a request is made, or slurmctld is away.

    def is_back(self, name):
        with self.controller:
            return self.cluster.node(name).at_work

    def reboot_tray(self, host):
        dice = random.Random(f"{self.seed} {host}")
        tray = [host, *self.cluster.trays[host]]
        for _ in self.turns:
            if self.over.wait(dice.uniform(0, 3)):
                return
            names = dice.choice([[host], [host], [host], tray, tray[1:]])
            words = dice.choice([[], ["ASAP"], ["ASAP"], ["ASAP", "nextstate=RESUME", "reason=x"]])
            with self.controller:
                self.cluster.scontrol("reboot", *words, ",".join(names))
            for name in names:
                self.asked[name] += 1
                self.cluster.await_boot(name, self.asked[name] + 1, PATIENCE)
            for name in tray:
                eventually(lambda n=name: self.is_back(n), f"{name} to return", PATIENCE, 1)

    def undrained(self, flag):
        nodes = self.cluster.nodes().items()
        return [name for name, node in nodes if flag in node.flags and "DRAIN" not in node.flags]

    def fill_queue(self):
        dice = random.Random(self.seed)
        rounds = Counter()
        while not self.over.wait(1):
            with self.controller:
                # Slurm keeps a plain reboot for an idle moment, which a full queue may never leave.
                rounds = Counter({n: rounds[n] + 1 for n in self.undrained("REBOOT_REQUESTED")})
                if max(rounds.values(), default=0) > 30:
                    continue
                waiting = self.cluster.jobs_in("PENDING")
                for _ in range(len(self.cluster.machines) // 2 - len(waiting)):
                    seconds, ranks = dice.randint(2, 9), dice.choice([1, 1, 1, 2])
                    self.cluster.submit(None, seconds=seconds, ranks=ranks)

    def kill_daemon(self, dice):
        machine = dice.choice(list(self.cluster.machines.values()))
        with machine.lock:
            if not machine.running or not machine.status(check=False):
                return False
            boot = machine.boot_count
            machine.stop_daemon()
        time.sleep(dice.uniform(0, 3))
        with machine.lock:
            if machine.running and machine.boot_count == boot:
                machine.run("start-sharediod")
        return True

    def launches_are_over(self):
        running = self.cluster.run("squeue", "-h", "-t", "R,CF", "-o", "%i %D").stdout.splitlines()
        return all(
            len(Job(self.cluster, number).events("start")) >= int(ranks)
            for number, ranks in map(str.split, running)
        )

    def restart_controller(self, dice):
        # Never a kill: slurmctld would lose reboots and the ends of jobs, with us or without. The
        # simulation has those crashes, and can tell whose loss it is.
        with self.controller:
            # No job may start meanwhile. Slurm alone fails an srun that meets the shutdown, and
            # after a restart it gives jobs to a node that reboots without a drain.
            queue = ",".join(self.cluster.jobs_in("PENDING"))
            self.cluster.scontrol("hold", queue, check=False)
            eventually(self.launches_are_over, "the jobs to start", PATIENCE)
            self.cluster.stop_controller()
            time.sleep(dice.uniform(0, 3))
            self.cluster.start_controller()
            eventually(lambda: not self.undrained("REBOOT_ISSUED"), "plain reboots", PATIENCE)
            self.cluster.scontrol("release", queue, check=False)
        return True

    def part_partners(self, dice):
        host, clients = dice.choice(list(self.cluster.trays.items()))
        self.cluster.partition(host, clients[0])
        self.over.wait(dice.uniform(3, 15))
        self.cluster.partition(host, clients[0], cut=False)
        return True

    def inject(self, fault, pause):
        dice = random.Random(f"{self.seed} {fault.__name__}")
        self.over.wait(dice.uniform(2, 6))
        while not self.over.is_set():
            self.faults[fault.__name__] += fault(dice)
            self.over.wait(dice.uniform(pause / 2, pause * 3 / 2))

    def run(self):
        """Returns the figures, having checked them."""
        cluster = self.cluster
        pauses = {self.kill_daemon: 3, self.restart_controller: 45, self.part_partners: 3}
        with ThreadPoolExecutor(len(cluster.trays) + 4) as pool:
            background = [pool.submit(self.fill_queue)]
            background += [pool.submit(self.inject, *item) for item in pauses.items()]
            try:
                list(pool.map(self.reboot_tray, cluster.trays))
            finally:
                self.over.set()
            for task in background:
                task.result()

        cluster.run("scancel", "--state=PENDING", "--user=root")
        await_rest(cluster)
        cluster.await_at_work(*cluster.machines, timeout=PATIENCE)
        eventually(lambda: not cluster.run("squeue", "-h").stdout, "the jobs to end", PATIENCE)
        boots = Counter({name: m.boot_count - 1 for name, m in cluster.machines.items()})
        assert not cluster.dead_jobs(), f"jobs died: {cluster.dead_jobs()}"
        assert +boots == self.asked, f"asked for {self.asked}, but got {boots}"
        assert not cluster.failures
        logs = [log.read_text() for log in (cluster.root / "jobs").glob("*.log")]
        cut_short = sum(text.count("start") != text.count("finished") for text in logs)
        assert not cut_short, f"{cut_short} jobs were cut short"
        return {
            "host_reboots": sum(boots[host] for host in cluster.trays),
            "node_reboots": boots.total(),
            "jobs_finished": len(logs),
            **self.faults,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trays", type=int, default=8)
    parser.add_argument("--reboots", type=int, default=200, help="scontrol reboot commands")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    start = time.monotonic()
    with Cluster(**cluster_options(options.trays)) as cluster:
        try:
            figures = Soak(cluster, options.reboots, options.seed).run()
        except BaseException:
            print(cluster.logs(lines=200))
            for command in (["sinfo", "-R", "-o", "%N %T %E"], ["squeue"], ["squeue", "-s"]):
                print(cluster.run(*command, check=False).stdout)
            raise
    for name, value in figures.items():
        print(f"{name}: {value}")
    print(f"No job died, no request was lost, no drain is left ({time.monotonic() - start:.0f} s).")


if __name__ == "__main__":
    main()
