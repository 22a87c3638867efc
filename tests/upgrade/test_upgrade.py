"""An upgrade from the last release in the middle of a request, a service and a roll."""

import os
import signal
import subprocess

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest

OLD = os.environ.get("SHAREDIO_OLD_PREFIX")

pytestmark = [
    pytest.mark.skipif(not OLD, reason="SHAREDIO_OLD_PREFIX does not name a build of 0.1.0"),
    pytest.mark.parametrize("upgraded", [["n002"], ["n001"], ["n001", "n002"]], ids="+".join),
]


@pytest.fixture
def cluster(make_cluster):
    """Both nodes run the old release, and the controller has both."""

    def install_old(cluster):
        cluster.has_old_release = True
        for machine in cluster.machines.values():
            (machine.home / "prefix").symlink_to(OLD)

    cluster = make_cluster(prepare=install_old)
    assert not any("seal" in machine.status() for machine in cluster.machines.values())
    return cluster


def upgrade(cluster, names):
    for name in names:
        machine = cluster[name]
        machine.stop_daemon(signal.SIGTERM)
        machine.run("umount", "-l", cluster.root / "prefix")
        (machine.home / "prefix").unlink()
        machine.start_daemon()
        assert "seal" in machine.status()


def test_in_a_request(cluster, upgraded):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=firmware", "n002")
    cluster.await_node("n002", without=["DOWN"], reason=f"job {job.id}")
    upgrade(cluster, upgraded)
    assert cluster["n002"].status()["request"]["phase"] == "waiting"
    cluster.update("n001", "resume")
    cluster.await_node("n001", "DRAIN")
    assert not cluster["n002"].reboot_commands
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN", without=["DRAIN"]).reason.startswith("firmware")


def test_in_a_service(cluster, upgraded):
    cluster.update("n001", "drain", "dimm")
    cluster.run(f"{OLD}/bin/sharedio", "service", "start", "n002", "--reason", "leak")
    upgrade(cluster, upgraded)
    cluster.update("n002", "resume")
    cluster.await_node("n002", "DRAIN", reason="leak")
    cluster.sharedio("service", "end", "n002")
    await_rest(cluster)
    cluster.await_at_work("n002")
    assert cluster.await_node("n001", "DRAIN").reason == "dimm"


def test_in_a_roll(cluster, upgraded):
    job = cluster.occupy("n001")
    pid = cluster.root / "roll.pid"
    script = f"echo $$ >{pid}; exec {OLD}/bin/sharedio reboot ALL"
    roll = cluster.spawn("sh", "-c", script, stdout=subprocess.DEVNULL)
    cluster.await_node("n002", "DRAIN", reason="[sio1 roll")
    upgrade(cluster, upgraded)
    cluster["n002"].may_reset.clear()
    job.finish()
    eventually(lambda: not cluster["n002"].running, "n002 to shut down")
    cluster.run("sh", "-c", f"kill -KILL $(cat {pid})")
    roll.wait()
    cluster["n002"].may_reset.set()
    cluster.sharedio("reboot", "ALL")
    await_one_reboot(cluster)
    assert len(cluster["n001"].reboot_commands) == 1
