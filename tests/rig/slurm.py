"""Slurm as an admin sees it, through its own commands."""

import re
from dataclasses import dataclass

from .project import eventually


@dataclass
class NodeState:
    flags: set  # IDLE, DRAIN, REBOOT_ISSUED and so on.
    reason: str
    fields: dict
    comment: str

    @property
    def at_work(self):
        return self.flags <= {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "RESERVED"}


def parse_nodes(text):
    nodes = {}
    for block in re.split(r"^(?=NodeName=)", text, flags=re.M)[1:]:
        reason = re.search(r"^ +Reason=(.*?)( \[\w+@[-\dT:]+\])?$", block, re.M)
        fields = dict(reversed(re.findall(r"(\w+)=(\S+)", block)))
        flags = set(fields["State"].split("+"))
        if any(flag.endswith("*") for flag in flags):
            flags = {flag.rstrip("*") for flag in flags} | {"NOT_RESPONDING"}
        comment = re.search(r"^ +Comment=(.*)$", block, re.M)
        nodes[fields["NodeName"]] = NodeState(
            flags, reason[1] if reason else "", fields, comment[1] if comment else ""
        )
    return nodes


class Job:
    def __init__(self, cluster, number):
        self.cluster = cluster
        self.id = number

    def state(self):
        return self.cluster.run(
            "squeue", "-h", "-t", "all", "-j", self.id, "-o", "%T"
        ).stdout.strip()

    def events(self, kind):
        """(node, time) for each rank that logged start, died or finished."""
        path = self.cluster.root / f"jobs/{self.id}.log"
        lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        return [(node, float(time)) for word, node, time in lines if word == kind]

    def await_start(self, ranks=1, timeout=90):
        eventually(lambda: len(self.events("start")) >= ranks, f"job {self.id} to start", timeout)
        return self

    def end(self):
        (self.cluster.root / f"jobs/{self.id}.end").touch()

    def await_end(self, timeout=90):
        def ended():
            state = self.state()
            busy = ("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING")
            return state not in busy and state

        return eventually(ended, f"job {self.id} to end", timeout)

    def finish(self):
        """Lets it end, and checks that nothing killed it first."""
        self.end()
        assert self.await_end() == "COMPLETED"
        assert not self.events("died")
