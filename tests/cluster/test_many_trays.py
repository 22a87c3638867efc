"""One call of the gate on the controller, for many trays. Their nodes are only records in Slurm."""

import sys

from rig import Cluster, eventually


class Records(Cluster):
    """Trays of n00001 and up, with no slurmd and no daemon. `bmc` is the body of a shell script."""

    def __init__(self, trays, bmc, **slurm):
        count = 2 * trays
        lines = "NodeName=DEFAULT State=IDLE\n" + "".join(
            f"NodeName=n[{first + 1:05}-{min(first + 250, count):05}] "
            f"NodeAddr=127.1.{first // 250}.[1-{min(250, count - first)}]\n"
            for first in range(0, count, 250)
        )
        slurm |= {"SlurmdTimeout": 0, "PrologFlags": None, "MessageTimeout": 100}
        slurm |= {"SlurmctldParameters": "reboot_from_controller", "ResumeTimeout": 900}
        super().__init__(
            {},
            slurm=slurm,
            slurm_lines=lines,
            conf={"ControllerRebootCommand": "{root}/bin/bmc"},
            conf_lines=f"Trays=n[00001-{count:05}]\n",
        )
        (self.root / "bin/bmc").write_text(
            f"#!/bin/sh\nPATH=/usr/bin\ncd {self.root}/jobs\n{bmc}\n"
        )
        (self.root / "bin/bmc").chmod(0o755)

    def start_controller(self):
        # While its first call to the nodes is unanswered, Slurm takes them to be up.
        listen = "import socket, signal; s = socket.create_server(('', 6818)); signal.pause()"
        self.spawn(sys.executable, "-c", listen)
        eventually(lambda: self.run("ss", "-Hltn", "sport = 6818").stdout, "the listener")
        super().start_controller()


def test_all_hosts_are_seen_at_once_and_share_the_job_table():
    """One tray is busy, and one BMC fails. All BMC calls hang at first, so the last host has to
    wait for its turn, and its seal is removed meanwhile."""
    busy, *started, last = [f"n{number:05}" for number in range(2, 262, 2)]
    bmc = 'echo "$1" >>told; until [ -e done ]; do sleep 1; done; [ "$1" != n00004 ]'
    with Records(130, bmc) as cluster:
        told = cluster.root / "jobs/told"
        told.touch()
        cluster.run("salloc", "-Q", "--no-shell", "-I5", "-w", "n00001")
        before = cluster.requests_by_type().get("REQUEST_JOB_INFO", 0)
        cluster.scontrol("reboot", ",".join([busy, *started, last]))
        eventually(lambda: sorted(told.read_text().split()) == started, "the idle hosts")
        waits = "n00002 waits for its tray, and for its sharediod"
        cluster.await_node(busy, "DRAIN", without=["DOWN"], reason=waits)
        nodes = cluster.nodes()
        assert all(",sealed," in nodes[host].comment for host in [*started, last])
        cluster.scontrol("update", f"nodename={last}", "comment=replaced")
        (cluster.root / "jobs/done").touch()
        cluster.await_node("n00004", "DRAIN", without=["DOWN"], reason="n00004 exited with 1")
        cluster.await_node(last, "DRAIN", without=["DOWN"], reason="its seal ended")
        assert cluster.requests_by_type()["REQUEST_JOB_INFO"] - before <= 10
        assert sorted(told.read_text().split()) == started
