"""The four guarantees, as checks that scenarios share."""

import re

import pytest

from .cluster import slurm_release
from .project import eventually


def await_waiting(cluster, job, host="n002", client="n001"):
    """The request is out of Slurm's hands, and sinfo says who waits for what."""
    node = cluster.await_node(
        host, "DRAIN", without=("DOWN", "REBOOT_ISSUED", "REBOOT_REQUESTED"), reason=f"job {job.id}"
    )
    assert node.reason.startswith(f"sharedio: reboot due: {host} waits, since {client}")
    assert not cluster[host].reboot_commands
    return node


needs_sbatch_reboot = pytest.mark.skipif(
    slurm_release() == (23, 2), reason="23.02 never sends the reboot of sbatch --reboot"
)


def await_rest(cluster):
    """No daemon has anything left to do, and nothing of ours is left in Slurm."""

    def rests():
        nodes = cluster.nodes().values()
        if any("sharedio:" in node.reason or "REBOOT_ISSUED" in node.flags for node in nodes):
            return False
        if any(",sealed," in node.comment for node in nodes):
            return False
        running = [m.status(check=False) for m in cluster.machines.values() if m.running]
        return all(status["request"] is None for status in running if status)

    eventually(rests, "our drains and requests to end")


def await_one_reboot(cluster, host="n002", at_work=("n001", "n002")):
    cluster.await_boot(host)
    await_rest(cluster)
    cluster.await_at_work(*at_work)
    assert len(cluster[host].reboot_commands) == 1
    assert not cluster.dead_jobs()


def reasons_without_headline(cluster):
    """Of all that we have written. Plain `sinfo -R` shows 10 letters after our name."""
    log = cluster.root / "ctl/slurmctld.log"
    text = log.read_text(errors="replace") if log.exists() else ""
    return re.findall(r"reason set to: sharedio: (?![a-z ]{1,10}: ).*", text)
