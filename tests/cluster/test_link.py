"""Links that are lost without a request, boots, and the prolog."""

import subprocess
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("DOWN", "mlx5_0/1 is DOWN"),
        ("INIT", "mlx5_0/1 is INIT and waits for a subnet manager"),
        (None, "mlx5_0/1 is gone"),
    ],
)
def test_a_node_without_its_link_drains_itself_and_returns(make_cluster, state, words):
    cluster = make_cluster(unpaired=["n003"])
    for name, machine in cluster.machines.items():
        machine.set_link(state)
        assert cluster.await_node(name, "DRAIN", reason=words).reason.startswith(
            f"sharedio: link down: {name}"
        )
        assert machine.status()["ready"] is False
        assert machine.run("sharedio", "wait", "--timeout", "0.2", check=False).returncode == 1
    for machine in cluster.machines.values():
        machine.set_link("ACTIVE")
    cluster.await_at_work(*cluster.machines)
    await_rest(cluster)


def test_unused_ports_and_nodes_without_infiniband_drain_nothing(make_cluster):
    def add_ports(cluster):
        for machine in cluster.machines.values():
            machine.set_link("ACTIVE", "irdma0", layer="Ethernet")
        cluster["n001"].set_link("DOWN", port=2)
        (cluster["n001"].sysfs / "mlx5_0/ports/2/rate").unlink()
        cluster["n003"].remove_adapter()
        cluster["n004"].set_link("DOWN")

    cluster = make_cluster(unpaired=["n003", "n004"], prepare=add_ports)
    cluster["n001"].set_link("INIT", port=2)
    for machine in cluster.machines.values():
        machine.set_link("DOWN", "irdma0")
    for machine in cluster.machines.values():
        eventually(
            lambda m=machine: m.status()["ports"][0]["state"] == "DOWN", "the change to show"
        )
        assert machine.status()["ready"]
    assert cluster.run("srun", "-N4", "true").returncode == 0
    assert "REQUEST_UPDATE_NODE" not in cluster.requests_by_type()


def test_a_configured_port_must_be_there(make_cluster):
    cluster = make_cluster(unpaired=["n003"])
    cluster.write_conf({}, "Nodes=n003 Ports=mlx5_0/1,mlx5_1/1")
    cluster["n003"].signal_daemon(1)
    cluster.await_node("n003", "DRAIN", reason="mlx5_1/1 is gone")
    cluster["n003"].set_link("ACTIVE", "mlx5_1")
    cluster.await_at_work("n003")


def test_an_admins_drain_outlasts_a_lost_link(cluster):
    cluster.update("n001", "drain", "bad dimm")
    for state in ("DOWN", "ACTIVE"):
        cluster["n001"].set_link(state)
        eventually(lambda s=state: cluster["n001"].status()["ready"] == (s == "ACTIVE"), state)
    assert cluster.await_node("n001", "DRAIN").reason == "bad dimm"


def test_no_job_starts_while_the_clients_port_stays_init(cluster):
    cluster["n001"].link_returns = False
    cluster.scontrol("reboot", "n002")
    cluster.await_boot("n002")
    job = cluster.submit("n001", seconds=1)
    cluster.await_at_work("n002")
    cluster.await_node("n001", "DRAIN", reason="is INIT")
    assert job.state() == "PENDING"
    cluster["n001"].set_link("ACTIVE")
    assert job.await_end() == "COMPLETED"
    await_one_reboot(cluster)


def test_a_node_that_boots_without_its_link_comes_up_drained(make_cluster):
    cluster = make_cluster(slurm={"ResumeTimeout": 25})
    cluster["n001"].link_returns = False
    cluster.scontrol("reboot", "ASAP", "n001")
    cluster.await_boot("n001")
    job = cluster.submit("n001", seconds=1)
    cluster.await_node("n001", "DRAIN", without=["DOWN"], reason="is INIT")
    assert "not ready" in cluster["n001"].log()
    assert not job.events("start")
    cluster["n001"].set_link("ACTIVE")
    assert job.await_end() == "COMPLETED"


def test_slurmd_starts_while_the_controller_is_silent(cluster):
    cluster.stop_controller()
    cluster["n001"].reboot()
    eventually(lambda: cluster["n001"].log("slurmd").count("slurmd version") == 2, "slurmd")


def land_a_job_without_a_link(cluster):
    """The daemon cannot reach Slurm, so it cannot drain: only the prolog is left."""
    client = cluster["n001"]
    helper = cluster.root / "prefix/libexec/sharedio/sharedio-slurm"
    client.run("mount", "--bind", "/bin/false", helper)
    client.set_link("DOWN")
    eventually(lambda: not client.status()["ready"], "the link to be missed")
    job = cluster.submit("n001", seconds=1)
    eventually(lambda: client.status()["jobs"] or "refused" in client.log(), "the prolog")
    return job, lambda: client.run("umount", helper)


def test_the_prolog_waits_for_the_link(cluster):
    job, _ = land_a_job_without_a_link(cluster)
    assert not job.events("start")
    cluster["n001"].set_link("ACTIVE")
    assert job.await_end() == "COMPLETED"
    assert "Restarts=0" in cluster.scontrol("show", "job", job.id).stdout


def test_a_refused_job_is_requeued_and_the_prolog_error_is_cleared(make_cluster):
    cluster = make_cluster(conf={"LaunchWaitTime": 1})
    job, mend = land_a_job_without_a_link(cluster)
    cluster.await_node("n001", "DRAIN", reason="Prolog error")
    mend()
    cluster.await_node("n001", "DRAIN", reason="link down")
    cluster["n001"].set_link("ACTIVE")
    assert job.await_end() == "COMPLETED"
    assert "Restarts=1" in cluster.scontrol("show", "job", job.id).stdout
    assert not cluster.dead_jobs()


def test_idle_daemons_ask_slurm_nothing(make_cluster):
    cluster = make_cluster(unpaired=["n003"], watch={"WatchTime": 86400})
    assert cluster.run("srun", "-N3", "true").returncode == 0

    def reads_within(seconds):
        before = cluster.requests_by_type()
        time.sleep(seconds)
        after = cluster.requests_by_type()
        return {k for k in after if "INFO" in k and "STATS" not in k and after[k] != before.get(k)}

    # A new daemon reads once more after 7 s, when slurmctld has saved its state.
    eventually(lambda: not reads_within(9), "the start to be over")
    # Longer than the interval at which partners call each other.
    assert not reads_within(35)


def test_a_host_that_crashes_is_detected(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 0})
    job = cluster.occupy("n001")
    cluster["n002"].boots = False
    cluster["n002"].crash()
    cluster.await_node("n001", "DRAIN", reason="n002")
    assert job.await_end() == "FAILED"
    eventually(lambda: f"job {job.id}" in cluster["n001"].log(), "the job to be named")
    cluster["n002"].boots = True
    cluster["n002"].boot_time = 8  # Slurm's times are too coarse to tell closer boots apart.
    cluster["n002"].power_on()
    cluster.await_at_work("n001")
    cluster.await_node("n002", "DOWN", reason="Node unexpectedly rebooted")


def test_a_local_reboot_drains_the_clients_before_the_link_drops(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 2})
    cluster["n002"].shutdown_time = 10
    cluster.in_background(cluster["n002"].reboot)
    cluster.await_node("n001", "DRAIN", reason="n002 is to reboot")
    job = cluster.submit("n001", seconds=8)
    assert job.await_end() == "COMPLETED"
    log = cluster["n001"].log()
    assert log.index("refusing launches") < log.index("link down")
    await_rest(cluster)


def test_a_restart_of_the_hosts_daemon_is_no_shutdown(cluster):
    cluster["n002"].stop_daemon(15)
    cluster["n002"].start_daemon()
    assert cluster["n001"].status()["ready"]
    assert "REQUEST_UPDATE_NODE" not in cluster.requests_by_type()


def test_a_host_holds_an_inhibitor_while_its_client_is_busy(cluster):
    def inhibitor():
        script = "read -r pid words </run/inhibitor && kill -0 $pid && echo $words"
        return cluster["n002"].run("sh", "-c", script, check=False).stdout

    assert not inhibitor()
    job = cluster.occupy("n001")
    assert "--what=shutdown --mode=block" in eventually(inhibitor, "the inhibitor")
    job.finish()
    eventually(lambda: not inhibitor(), "the inhibitor to go")


def test_wait_returns_when_the_link_is_stable(cluster):
    cluster["n002"].set_link("DOWN")
    cluster.await_node("n002", "DRAIN")
    wait = cluster["n002"].spawn("sharedio", "wait", "--timeout=60", stderr=subprocess.PIPE)
    assert "mlx5_0/1 is DOWN" in wait.stderr.readline()
    cluster["n002"].set_link("ACTIVE")
    assert wait.wait() == 0


def test_a_node_that_was_silent_under_our_drain_returns_as_slurm_would_have_it(make_cluster):
    cluster = make_cluster(slurm={"SlurmdTimeout": 10, "ReturnToService": 1})
    client = cluster["n001"]
    client.set_link("DOWN")
    cluster.await_node("n001", "DRAIN", reason="link down")
    client.run("sh", "-c", "kill -STOP $(cat /run/slurmd.pid)")
    cluster.await_node("n001", "DOWN")
    client.run("sh", "-c", "kill -CONT $(cat /run/slurmd.pid)")
    cluster.await_node("n001", "DOWN", without=["NOT_RESPONDING"])
    client.set_link("ACTIVE")
    cluster.await_at_work("n001")
