"""Slurm's power saving, through sharedio-suspend and sharedio-resume."""

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest


@pytest.fixture
def cluster(make_cluster):
    cluster = make_cluster(
        slurm={
            "SuspendProgram": "{root}/prefix/sbin/sharedio-suspend",
            "ResumeProgram": "{root}/prefix/sbin/sharedio-resume",
            "SuspendTime": 3600,
            "SuspendTimeout": 5,
            "ResumeTimeout": 60,
            "SlurmctldParameters": "power_save_interval=1",
        },
        conf={
            "SuspendCommand": '"{root}/bin/hardware off"',
            "ResumeCommand": '"{root}/bin/hardware resume"',
        },
    )
    yield cluster
    assert "not resumed by ResumeTimeout" not in (cluster.root / "ctl/slurmctld.log").read_text()


def actions(cluster):
    return [f"{action} {node}" for action, node, _ in cluster.hardware_log]


def power_down(cluster, *names):
    cluster.update(",".join(names), "power_down")
    for name in names:
        cluster.await_node(name, "POWERED_DOWN", without=["POWERING_DOWN"])


def test_a_host_goes_off_with_its_last_client_and_comes_on_first(cluster):
    job = cluster.occupy("n001")
    power_down(cluster, "n002")
    job.finish()
    assert not cluster.hardware_log
    power_down(cluster, "n001")
    eventually(lambda: actions(cluster) == ["off n001", "off n002"], "both to be off")
    assert cluster.submit("n001", seconds=1).await_end(timeout=150) == "COMPLETED"
    assert actions(cluster)[2:] == ["resume n002", "resume n001"]
    await_rest(cluster)


def test_a_whole_tray_sleeps_and_wakes_in_order(cluster):
    power_down(cluster, "n001", "n002")
    assert cluster.submit("n001,n002", seconds=1).await_end(timeout=150) == "COMPLETED"
    assert actions(cluster) == ["off n001", "off n002", "resume n002", "resume n001"]


def test_a_host_that_was_left_on_resumes_without_a_boot(cluster):
    job = cluster.occupy("n001")
    power_down(cluster, "n002")
    assert cluster.submit("n002", seconds=1).await_end(timeout=150) == "COMPLETED"
    job.finish()
    assert not cluster.hardware_log
    cluster.await_at_work("n001", "n002")


def test_a_host_reboots_while_its_client_sleeps(cluster):
    power_down(cluster, "n001")
    cluster.scontrol("reboot", "n002")
    await_one_reboot(cluster, at_work=["n002"])
    assert cluster.submit("n001", seconds=1).await_end(timeout=150) == "COMPLETED"


@pytest.mark.parametrize("wait", ["short", "long"])
def test_a_reboot_that_a_job_triggers_is_gated(cluster, wait):
    other = cluster.occupy("n001")
    job = cluster.submit("n002", "--reboot", seconds=1)
    cluster.await_node("n001", "DRAIN", reason="sharedio: n002")
    if wait == "long":
        cluster.await_node("n002", "DRAIN", without=["POWERING_UP"], reason=f"job {job.id} asked")
    assert not cluster.hardware_log
    other.finish()
    assert job.await_end(timeout=200) == "COMPLETED"
    await_one_reboot(cluster)
