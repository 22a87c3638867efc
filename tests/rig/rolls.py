"""What the tests of rolls share."""

import json
import time

from .checks import await_rest
from .project import eventually

TWO = {"n002": ["n001"], "n004": ["n003"]}
THREE = TWO | {"n006": ["n005"]}
FOUR = THREE | {"n008": ["n007"]}


class Roll:
    """The command, running in the background."""

    def __init__(self, cluster, *arguments):
        self.cluster = cluster
        self.log = cluster.root / f"roll-{time.monotonic_ns()}"
        self.pid_file = self.log.with_suffix(".pid")
        script = f'echo $$ >{self.pid_file}; exec sharedio reboot --json "$@"'
        with open(self.log, "w") as log:
            self.process = cluster.spawn("sh", "-c", script, "sh", *arguments, stdout=log)

    def events(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def states(self):
        return {event["host"]: event for event in self.events() if event["event"] == "tray"}

    def await_state(self, host, state, detail=""):
        def reached():
            event = self.states().get(host, {})
            return event.get("state") == state and detail in (event["detail"] or "") and event

        try:
            return eventually(reached, f"{host} to be {state}", 120)
        except AssertionError as error:
            raise AssertionError(self.log.read_text()) from error

    def signal(self, number):
        self.cluster.run("sh", "-c", f"kill -{int(number)} $(cat {self.pid_file})")
        return self.process.wait(60)

    def finish(self, status=0):
        try:
            assert self.process.wait(200) == status
        finally:
            print(self.log.read_text())
        return self.events()[-1]


def reboots(cluster):
    return [len(machine.reboot_commands) for machine in cluster.machines.values()]


def reservations(cluster):
    """The start of each, by name."""
    text = cluster.run("env", "SLURM_TIME_FORMAT=%s", "scontrol", "-o", "show", "res").stdout
    rows = [dict(w.split("=", 1) for w in line.split() if "=" in w) for line in text.splitlines()]
    return {row["ReservationName"]: int(row["StartTime"]) for row in rows if row}


def limit_of(cluster, job):
    return int(cluster.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", job.id, "-o%e").stdout)


def await_clean(cluster, *expected_reboots):
    await_rest(cluster)
    cluster.await_at_work(*cluster.machines)
    assert reboots(cluster) == list(expected_reboots)
    assert not reservations(cluster)
    assert not cluster.dead_jobs()


def script(cluster, name, body):
    """A program of the site's. In its body, $root is the cluster's directory."""
    path = cluster.root / "bin" / name
    path.write_text(f"#!/bin/bash\nroot={cluster.root}\n{body}\n")
    path.chmod(0o755)
    return path


def steps_file(cluster, text):
    path = cluster.root / "steps"
    path.write_text(text.replace("{bin}", f"{cluster.root}/bin"))
    return f"--steps={path}"


def lines_of(cluster, name):
    path = cluster.root / name
    return path.read_text().splitlines() if path.exists() else []


def shown(cluster, name, **options):
    return json.loads(cluster.sharedio("roll", "show", name, "--json", **options).stdout)


def await_roll(cluster, name, state, timeout=200):
    """Returns each tray, by its host."""

    def reached():
        roll = shown(cluster, name)
        print(roll["state"], [(t["host"], t["state"], t["detail"]) for t in roll["trays"]])
        return roll["state"] == state and {tray["host"]: tray for tray in roll["trays"]}

    return eventually(reached, f"the roll {name} to be {state}", timeout, interval=1)
