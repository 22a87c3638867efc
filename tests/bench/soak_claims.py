#!/usr/bin/python3
"""Claims of every kind on a real cluster under a full queue. Meanwhile slurmctld and daemons are
killed, partners are cut off and an admin resumes every node. No job is held back for any of it.

Exits 1 if a job loses its link, if a claim that nothing disturbed does not reset its host exactly
once, or if anything of ours is left. A job that fails otherwise is counted apart if it landed on a
sealed tray and we held it in its prolog, or if it met a crash of slurmctld. --control shows that
Slurm fails those without us. Any other failed job is a fault.
"""

import argparse
import random
import re
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from bench.soak import PATIENCE, Soak, cluster_options  # noqa: E402
from rig import Cluster, eventually  # noqa: E402
from rig.checks import await_rest  # noqa: E402
from rig.slurm import parse_nodes  # noqa: E402

REBOOTS = [[], ["ASAP"], ["ASAP"], ["ASAP", "nextstate=RESUME", "reason=x"]]
# A job meets a crash if it starts this close to it: it runs for 9 s, and Slurm saves that in 7.
CRASH_REACH = 16
SAVE_DELAY = 5  # slurmctld may not have saved a start that is younger.


class ClaimSoak(Soak):
    def __init__(self, cluster, claims, seed):
        super().__init__(cluster, claims, seed)
        self.outcomes = Counter()
        self.faulted_at = 0  # When the last crash or resume ended.
        self.crashes = []  # When each began and ended, by the wall clock.

    def command(self, *words):
        result = self.cluster.run(*words, check=False, timeout=2 * PATIENCE)
        if result.returncode != 0:
            print(f"{' '.join(words)}: {(result.stderr or result.stdout).strip()}", flush=True)
        return result.returncode == 0

    def insist(self, *words):
        eventually(lambda: self.command(*words), " ".join(words), PATIENCE, 2)

    # Each claim returns whether its command succeeded, and cleans up as the manual says if not.

    def reboot(self, host, dice):
        names = dice.choice([[host], [host], [host, *self.cluster.trays[host]]])
        # A crash can bring the last reboot back. Slurm then ignores this one, with or without us.
        is_ignored = (
            "REBOOT_ISSUED" in self.cluster.scontrol("show", "node", host, check=False).stdout
        )
        if is_ignored:
            self.outcomes["reboots that Slurm ignored"] += 1
        done = self.command("scontrol", "reboot", *dice.choice(REBOOTS), ",".join(names))
        return done and not is_ignored

    def guard(self, host, _):
        done = self.command("sharedio", "guard", host, "--", "hardware", "reboot", host)
        return done or self.insist("sharedio", "service", "end", "--no-wait", host)

    def service(self, host, _):
        if safe := self.command("sharedio", "service", "start", "--reason=soak", host):
            tray = [self.cluster[name] for name in (host, *self.cluster.trays[host])]
            for machine in tray:
                machine.power_off()
            for machine in tray:
                machine.power_on()
        self.insist("sharedio", "service", "end", "--no-wait", host)
        return safe

    def power(self, host, _):
        done = self.command("sharedio", "power", "cycle", host)
        return done or self.insist("sharedio", "power", "on", host)

    def roll(self, host, _):
        done = self.command("sharedio", "reboot", host)
        return done or self.insist("sharedio", "cancel", host)

    def rests(self, tray):
        shown = self.cluster.scontrol("show", "node", ",".join(tray), check=False)
        nodes = parse_nodes(shown.stdout).values()
        ours = any("[sio1" in n.reason or ",sealed," in n.comment for n in nodes)
        return len(nodes) == len(tray) and all(n.at_work for n in nodes) and not ours

    def claim_tray(self, host):
        dice = random.Random(f"{self.seed} {host}")
        tray = [host, *self.cluster.trays[host]]
        machine = self.cluster[host]
        for _ in self.turns:
            if self.over.wait(dice.uniform(0, 3)):
                return
            claim = dice.choice([self.reboot, self.guard, self.service, self.power, self.roll])
            began, boots = time.monotonic(), machine.boot_count
            done = claim(host, dice)
            what = f"{host} to rest after a {claim.__name__}"
            eventually(lambda: machine.running and self.rests(tray), what, 2 * PATIENCE, 1)
            resets = machine.boot_count - boots
            self.outcomes[f"{claim.__name__}, {resets} resets"] += 1
            print(
                f"{claim.__name__} of {host}: {resets} in {time.monotonic() - began:.0f} s",
                flush=True,
            )
            undisturbed = done and self.faulted_at < began
            assert resets == 1 or not undisturbed, f"{resets} resets: {claim.__name__} of {host}"

    def fill_queue(self):
        dice = random.Random(self.seed)
        while not self.over.wait(1):
            queue = self.cluster.run("squeue", "-h", "-tPD", "-o%i", check=False)
            wanted = len(self.cluster.machines) // 2 if queue.returncode == 0 else 0
            for _ in range(wanted - len(queue.stdout.split())):
                ranks = dice.choice([1, 1, 1, 2])
                script = (
                    f"{'srun -K ' * (ranks > 1)}{self.cluster.root}/bin/job {dice.randint(2, 9)}"
                )
                self.cluster.run(
                    "sbatch", "-o/dev/null", "-t1", f"-N{ranks}", "--wrap", script, check=False
                )

    def crash_controller(self, dice):
        self.faulted_at = float("inf")
        began = time.time()
        self.cluster.stop_controller(signal.SIGKILL)
        time.sleep(dice.uniform(0, 3))
        self.cluster.start_controller()
        self.crashes.append((began, time.time()))
        return True

    def resume_all(self, _):
        self.faulted_at = float("inf")
        self.cluster.scontrol("update", "nodename=ALL", "state=resume", check=False)
        return True

    def disturb(self, dice):
        fault = dice.choice([self.crash_controller, self.resume_all])
        self.faults[fault.__name__] += fault(dice)
        self.faulted_at = time.monotonic()
        return True

    def met_a_crash(self, logs, before=CRASH_REACH, after=CRASH_REACH):
        """A job that has failed without a start goes by Slurm's time for that."""
        listed = self.cluster.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-htall", "-o%i %S")
        starts = [line.split() for line in listed.stdout.splitlines()]
        for job, text in logs.items():
            starts += [(job, line.split()[2]) for line in text.splitlines() if "start" in line]
        return {
            job
            for job, start in starts
            for began, ended in self.crashes
            if start[0].isdigit() and began - before < float(start) < ended + after
        }

    def run(self, control_seconds=None):
        cluster = self.cluster
        pauses = {self.disturb: 30}
        if not control_seconds:
            pauses |= {self.kill_daemon: 3, self.part_partners: 3}
        with ThreadPoolExecutor(len(cluster.trays) + 4) as pool:
            background = [pool.submit(self.fill_queue)]
            background += [pool.submit(self.inject, *item) for item in pauses.items()]
            try:
                time.sleep(control_seconds or 0)
                list(pool.map(self.claim_tray, cluster.trays))
            finally:
                self.over.set()
            for task in background:
                task.result()

        cluster.run("scancel", "--state=PENDING", "--user=root")
        if not control_seconds:
            await_rest(cluster)
        assert not cluster.failures
        logs = {log.stem: log.read_text() for log in (cluster.root / "jobs").glob("*.log")}
        running = set(cluster.jobs_in("RUNNING,COMPLETING"))
        cut_short = {job for job, text in logs.items() if text.count("start") != text.count("fini")}
        failed, exposed = cluster.dead_jobs() | cut_short - running, self.met_a_crash(logs)
        held = set(re.findall(r"sharedio: job (\d+) waits", cluster.logs(lines=sys.maxsize)))
        unsaved = self.met_a_crash(logs, SAVE_DELAY, 0) - held
        del self.faults["disturb"]
        return {
            "jobs that started": len(logs),
            "jobs that lost their link": sorted(j for j, text in logs.items() if "died" in text),
            "jobs that failed for no known cause": sorted(failed - held - exposed),
            "jobs that we held, and of those failed": (len(held), len(failed & held)),
            "others that met a crash, and of those failed": (
                len(exposed - held),
                len(failed & exposed - held),
            ),
            "of these, started just before it, and of those failed": (
                len(unsaved),
                len(failed & unsaved),
            ),
            **self.faults,
            **dict(sorted(self.outcomes.items())),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trays", type=int, default=16)
    parser.add_argument("--claims", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--control", type=int, metavar="SECONDS", help="Slurm alone, and no claim")
    parser.add_argument("--keep", type=Path, help="write every log to this file")
    options = parser.parse_args()
    start = time.monotonic()
    with Cluster(**cluster_options(options.trays), protected=not options.control) as cluster:
        soak = ClaimSoak(cluster, 0 if options.control else options.claims, options.seed)
        try:
            figures = soak.run(options.control)
        finally:
            print(cluster.run("sinfo", "-R", "-o", "%N %T %E", check=False).stdout)
            if options.keep:
                nodes = cluster.scontrol("show", "node", check=False).stdout
                jobs = cluster.run("squeue", "-tall", "-o%i %T %N %S %e %r", check=False).stdout
                for log in sorted((cluster.root / "jobs").glob("*.log")):
                    jobs += f"job {log.stem}: {log.read_text()}"
                options.keep.write_text(nodes + jobs + cluster.logs(lines=sys.maxsize))
    for name, value in figures.items():
        print(f"{name}: {value}")
    print(f"{time.monotonic() - start:.0f} s")
    faults = figures["jobs that lost their link"] + figures["jobs that failed for no known cause"]
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
