"""Reboots that a job triggers, and the node_features plugin beside node_features/helpers."""

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, needs_sbatch_reboot
from rig.cluster import slurm_release

TRIGGERS = [pytest.param("--reboot", marks=needs_sbatch_reboot), "--constraint=nps4"]
HELPER = """#!/bin/sh
# The mode that is set takes effect at the next boot.
if [ $# -gt 0 ]; then
  echo "$1" >/run/home/mode
else
  [ -e /run/mode ] || cat /run/home/mode >/run/mode 2>/dev/null || echo nps1 >/run/mode
  cat /run/mode
fi
"""


@pytest.fixture
def cluster(make_cluster):
    def add_helper(cluster):
        helper = cluster.root / "mode"
        helper.write_text(HELPER)
        helper.chmod(0o755)
        lines = [f"Feature={mode} Helper={helper}\n" for mode in ("nps1", "nps4")]
        (cluster.root / "etc/helpers.conf").write_text("".join(lines))

    return make_cluster(
        slurm={
            "NodeFeaturesPlugins": "node_features/sharedio,node_features/helpers",
            "ResumeTimeout": 45,
        },
        slurm_lines="NodeName=n[001-002] CPUs=2 Features=rack1,nps1,nps4",
        prepare=add_helper,
    )


def features(cluster, node, kind="ActiveFeatures"):
    return set(cluster.node(node).fields[kind].split(","))


def test_roles_are_published_beside_other_features(cluster):
    for _ in range(2):
        eventually(
            lambda: features(cluster, "n002") >= {"sharedio_host", "rack1", "nps1"}, "features"
        )
        eventually(lambda: "sharedio_client" in features(cluster, "n001"), "the client's role")
        assert "nps4" in features(cluster, "n002", "AvailableFeatures") - features(cluster, "n002")
        assert cluster.run("srun", "-C", "sharedio_client", "hostname").stdout == "n001\n"
        cluster.scontrol("reconfigure")
    assert not cluster.hardware_log


def test_a_new_role_replaces_the_old_one(cluster):
    eventually(lambda: "sharedio_client" in features(cluster, "n001"), "the role")
    cluster.trays = {"n001": ["n002"]}
    cluster.write_conf({})
    cluster["n001"].reboot()
    eventually(lambda: "sharedio_host" in features(cluster, "n001"), "the new role")
    assert "sharedio_client" not in features(cluster, "n001", "AvailableFeatures")


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_the_job_waits_for_a_short_job_on_the_client(cluster, trigger):
    other = cluster.occupy("n001")
    job = cluster.submit("n002", trigger, seconds=1)
    cluster.await_node("n001", "DRAIN", reason="sharedio: host reset: n002")
    assert not cluster["n002"].reboot_commands
    other.finish()
    assert job.await_end(timeout=150) == "COMPLETED"
    await_one_reboot(cluster)
    if trigger != "--reboot":
        assert features(cluster, "n002") >= {"nps4", "sharedio_host", "rack1"}
        assert "nps1" not in features(cluster, "n002")
        assert "sharedio: the gate will wait for the jobs on n001" in cluster["n002"].log("slurmd")


@needs_sbatch_reboot
@pytest.mark.parametrize("outlasts", ["its share of ResumeTimeout", "ResumeTimeout"])
def test_the_job_is_requeued_behind_a_long_job_on_the_client(cluster, outlasts):
    other = cluster.occupy("n001")
    job = cluster.submit("n002", "--reboot", seconds=1)
    cluster.await_node("n002", "DRAIN", reason=f"job {job.id} asked")
    if outlasts == "ResumeTimeout":
        # 26.05 keeps it DOWN until its reboot.
        down = ["DOWN"] if slurm_release() < (26, 5) else []
        cluster.await_node("n002", "DRAIN", without=["POWERING_UP", *down], timeout=120)
    rival = cluster.submit("n001", seconds=3600)
    assert not cluster["n002"].reboot_commands
    other.finish()
    assert job.await_end(timeout=200) == "COMPLETED"
    rival.await_start().finish()
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    assert not cluster.dead_jobs()


@needs_sbatch_reboot
@pytest.mark.skipif(slurm_release() >= (26, 5), reason="only a reboot frees its host")
def test_the_request_of_a_cancelled_job_lapses_though_the_client_stays_busy(cluster):
    other = cluster.occupy("n001")
    job = cluster.submit("n002", "--reboot", seconds=1)
    cluster.await_node("n002", "DRAIN", reason=f"job {job.id} asked")
    cluster.run("scancel", job.id)
    eventually(lambda: cluster.node("n002").at_work, "ResumeTimeout", 150)
    cluster.await_at_work("n001", "n002")
    assert not cluster["n002"].reboot_commands and other.state() == "RUNNING"


@needs_sbatch_reboot
def test_an_admins_request_is_kept_while_a_dead_daemon_holds_the_tray_for_a_job(cluster):
    host = cluster["n002"]
    other = cluster.occupy("n001")
    job = cluster.submit("n002", "--reboot", seconds=1)
    cluster.await_node("n002", "DRAIN", reason=f"job {job.id} asked")
    eventually(lambda: "PENDING" in cluster.scontrol("show", "job", job.id).stdout, "the requeue")
    cluster.scontrol("hold", job.id)
    other.finish()
    eventually(lambda: f"n002 opens for job {job.id}" in host.log(), "the offer", 150)
    cluster.await_at_work("n002")
    reboots = len(host.reboot_commands)

    host.stop_daemon(9)
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "DRAIN", without=["REBOOT_ISSUED"], reason="[sio1 request")
    host.start_daemon()
    eventually(lambda: len(host.reboot_commands) == reboots + 1, "the admin's reboot")
    cluster.await_at_work("n001", "n002")


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_a_job_that_spans_the_tray_does_not_wait_for_itself(cluster, trigger):
    job = cluster.submit("n001,n002", trigger, seconds=1)
    assert job.await_end(timeout=150) == "COMPLETED"
    await_one_reboot(cluster)
    assert len(cluster["n001"].reboot_commands) == 1
    assert "Restarts=0" in cluster.scontrol("show", "job", job.id).stdout


@pytest.mark.skipif(slurm_release() != (23, 2), reason="a fault of 23.02 alone")
def test_without_us_slurm_23_02_sends_no_reboot_for_a_job(make_cluster):
    cluster = make_cluster(protected=False, slurm={"ResumeTimeout": 15})
    cluster.submit("n002", "--reboot", seconds=1)
    log = cluster.root / "ctl/slurmctld.log"
    eventually(lambda: "due to failure of node n002" in log.read_text(), "ResumeTimeout")
    assert not cluster.hardware_log
