"""A node that lacks what slurm.conf promises is INVAL, and Slurm refuses to resume it."""

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest


@pytest.fixture
def cluster(make_cluster):
    """Each node looks for its disk in its own directory."""

    def add_disks(cluster):
        for machine in cluster.machines.values():
            (machine.home / "disk").mkdir()

    return make_cluster(
        slurm={"SlurmdParameters": "l3cache_as_socket", "TmpFS": "/run/home/disk"},
        slurm_lines="NodeName=n[001-002] CPUs=1 TmpDisk=10",
        prepare=add_disks,
    )


def test_an_invalid_host_waits_for_its_client_and_is_mended_by_the_reboot(cluster):
    job = cluster.occupy("n001")
    disk = cluster["n002"].home / "disk"
    disk.rmdir()
    cluster.scontrol("reconfigure")
    cluster.await_node("n002", "INVALID_REG")
    cluster.scontrol("reboot", "nextstate=RESUME", "n002")
    cluster.await_node("n002", reason=f"job {job.id}")
    assert not cluster["n002"].reboot_commands
    disk.mkdir()
    job.finish()
    await_one_reboot(cluster)
    assert "Invalid node state" not in cluster["n002"].log()


def test_cancel_takes_the_reboot_that_an_invalid_host_waits_with(cluster):
    job = cluster.occupy("n001")
    (cluster["n002"].home / "disk").rmdir()
    cluster.scontrol("reconfigure")
    cluster.await_node("n002", "INVALID_REG")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "REBOOT_ISSUED", reason=f"job {job.id}")
    cluster.sharedio("cancel", "n002")
    job.finish()
    cluster.await_at_work("n001")
    problems = cluster.sharedio("status", "--problems", check=False)
    assert problems.returncode == 1 and "n002 is INVAL" in problems.stdout
    assert cluster["n002"].status()["request"] is None and not cluster["n002"].reboot_commands


def test_status_says_how_to_bring_back_a_host_that_has_returned_invalid(cluster):
    host = cluster["n002"]
    (host.home / "disk").rmdir()
    cluster.scontrol("reboot", "nextstate=RESUME", "n002")
    cluster.await_node("n002", "INVALID_REG")
    cluster.await_at_work("n001")
    status = cluster.sharedio("status", "n002").stdout
    assert "n002 is INVAL" in status and "rebooting" not in status
    problems = cluster.sharedio("status", "--problems", check=False).stdout
    assert "n002 is INVAL" in problems and "restart its slurmd" in problems
    (host.home / "disk").mkdir()
    restart = "p=$(cat /run/slurmd.pid); kill $p; tail --pid=$p -f /dev/null; slurmd -N n002"
    host.run("sh", "-c", restart + " </dev/null >/dev/null 2>&1")
    cluster.await_at_work("n002")


def test_a_host_that_returns_invalid_frees_its_client(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", reason=f"job {job.id}")
    (cluster["n002"].home / "disk").rmdir()
    cluster["n002"].may_reset.clear()
    job.finish()
    eventually(lambda: not cluster["n002"].running, "n002 to shut down")
    cluster["n002"].may_reset.set()
    cluster.await_node("n002", "INVALID_REG")
    cluster.await_at_work("n001")
    eventually(lambda: "sharedio:" not in cluster.node("n002").reason, "our record to go")
    (cluster["n002"].home / "disk").mkdir()
    cluster["n002"].crash()
    await_rest(cluster)
