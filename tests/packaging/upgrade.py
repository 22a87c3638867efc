"""Not in the default run: ./run calls it in a root in which the package is installed."""

import os
import signal
import subprocess
from pathlib import Path

from rig import PREFIX
from rig.checks import await_one_reboot, await_waiting


def upgrade():
    daemon = PREFIX / "sbin/sharediod"
    with open(daemon, "rb") as old:
        subprocess.run(os.environ["UPGRADE_COMMAND"], shell=True, check=True)
        assert os.fstat(old.fileno()).st_nlink == 0, "the daemon's file was not replaced"


def test_an_upgrade_in_the_middle_of_a_request_loses_nothing(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=firmware", "n002")
    await_waiting(cluster, job)
    upgrade()
    # The nodes have no systemd, which would do this for the package.
    for machine in cluster.machines.values():
        machine.stop_daemon(signal.SIGTERM)
        machine.start_daemon()
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN").reason.startswith("firmware")


def test_a_daemon_whose_files_were_replaced_goes_on(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    upgrade()
    job.finish()
    await_one_reboot(cluster)


def test_an_upgrade_keeps_the_sites_files():
    files = {
        Path("/etc/slurm/sharedio.conf"): "Trays=mine[1-2]\n",
        Path("/etc/slurm/slurm.conf"): "ClusterName=mine\n",
    }
    for path, text in files.items():
        path.write_text(text)
    upgrade()
    assert {path: path.read_text() for path in files} == files
