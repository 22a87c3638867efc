"""What admins and crashes do while a request waits."""

import signal
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting
from rig.cluster import slurm_release


@pytest.fixture
def job(cluster):
    """The job on n001, for which the reboot of n002 waits."""
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    return job


def test_a_resume_of_the_client_is_put_right(cluster, job):
    cluster.update("n001", "resume")
    cluster.await_node("n001", "DRAIN", reason="sharedio: host reset: n002")
    job.finish()
    await_one_reboot(cluster)


def test_a_resume_of_the_client_during_the_shutdown_starts_no_job(cluster):
    cluster["n002"].shutdown_time = 12
    cluster.scontrol("reboot", "n002")
    eventually(lambda: not cluster["n002"].running, "the host's services to stop")
    job = cluster.submit("n001", seconds=8)
    cluster.update("n001", "resume")
    assert job.await_end() == "COMPLETED"
    assert cluster["n002"].boot_count == 2
    await_one_reboot(cluster)


@pytest.mark.parametrize("how", ["resume", "cancel", "cancel with the client's daemon dead"])
def test_a_cancel_returns_the_tray_without_a_reboot(cluster, job, how):
    if "dead" in how:
        cluster["n001"].stop_daemon()
    if how == "resume":
        cluster.update("n002", "resume")
    else:
        assert "Would" in cluster.sharedio("cancel", "--dry-run", "n002").stdout
        await_waiting(cluster, job)
        cluster.sharedio("cancel", "n002")
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    job.finish()
    assert cluster.submit("n001,n002", seconds=3).await_end() == "COMPLETED"
    assert not cluster["n002"].reboot_commands


def test_a_cancel_keeps_an_earlier_drain_and_the_clients_own_reboot(cluster):
    job = cluster.occupy("n001")
    cluster.update("n002", "drain", "bad dimm")
    cluster.scontrol("reboot", "n001,n002")
    await_waiting(cluster, job)
    cluster.sharedio("cancel", "n002")
    cluster.await_node("n001", "REBOOT_REQUESTED", without=["DRAIN"])
    eventually(lambda: cluster.node("n002").reason == "bad dimm", "the admin's reason")
    assert "DRAIN" in cluster.node("n002").flags
    job.finish()
    await_one_reboot(cluster, "n001", at_work=["n001"])
    assert not cluster["n002"].reboot_commands


def test_an_unprivileged_user_cannot_cancel(cluster, job):
    assert cluster.sharedio("cancel", "n002", user="nobody", check=False).returncode == 1
    assert f"job {job.id}" in cluster.sharedio("status", "n002", user="nobody").stdout
    await_waiting(cluster, job)


def test_a_second_request_joins_the_first(cluster, job):
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="next=down")
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN", without=["DRAIN"]).reason.startswith("fw : ")


def test_a_second_request_does_not_undo_the_first_ones_down(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    await_waiting(cluster, job)
    # The daemon next sees an empty tray, and a reboot that Slurm has issued with RESUME.
    cluster["n002"].signal_daemon(signal.SIGSTOP)
    job.finish()
    cluster.scontrol("reboot", "nextstate=RESUME", "n002")
    cluster.await_node("n002", "REBOOT_ISSUED")
    cluster["n002"].signal_daemon(signal.SIGCONT)
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN", without=["DRAIN"]).reason.startswith("fw : ")


def disturb(cluster, how):
    if how == "reconfigure":
        starts = cluster["n001"].log("slurmd").count("slurmd started on")
        cluster.scontrol("reconfigure")
        # From 23.11 this restarts slurmd, and a job that ends just then can stay COMPLETING.
        if slurm_release() >= (23, 11):
            eventually(
                lambda: cluster["n001"].log("slurmd").count("slurmd started on") > starts, "slurmd"
            )
    elif how in ("restart", "controller crash"):
        cluster.stop_controller(signal.SIGTERM if how == "restart" else signal.SIGKILL)
        cluster.start_controller()
    else:
        cluster[how].stop_daemon()
        cluster[how].start_daemon()


@pytest.mark.parametrize("how", ["reconfigure", "restart", "n001", "n002"])
def test_nothing_is_lost_in_the_middle(cluster, how):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    await_waiting(cluster, job)
    disturb(cluster, how)
    await_waiting(cluster, job)
    job.finish()
    eventually(lambda: not cluster["n002"].running, "the host to go down")
    if how != "n002":
        disturb(cluster, how)
    await_one_reboot(cluster, at_work=["n001"])
    host = cluster.await_node("n002", "DOWN", without=["DRAIN"])
    assert host.reason == "fw : reboot issued : reboot complete"


def test_a_reconfigure_during_the_boot_leaves_no_drain(cluster, job):
    job.finish()
    eventually(lambda: not cluster["n002"].running, "the host to go down")
    cluster.scontrol("reconfigure")
    await_one_reboot(cluster)


def test_a_drain_lost_in_a_crash_of_the_controller_is_no_cancel(cluster):
    job = cluster.occupy("n001")
    state = cluster.root / "ctl/state"
    cluster.stop_controller()
    saved = (state / "node_state").read_bytes()
    cluster.start_controller()
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.stop_controller(signal.SIGKILL)
    (state / "node_state").write_bytes(saved)
    cluster.start_controller()
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


def test_daemons_that_lose_their_cache_find_their_drains(cluster, job):
    for machine in cluster.machines.values():
        machine.stop_daemon()
        machine.run("rm", "/run/sharedio/state.json")
    job.finish()
    cluster["n002"].start_daemon()
    cluster.await_boot("n002")
    cluster.await_at_work("n002")
    assert "DRAIN" in cluster.node("n001").flags
    cluster["n001"].start_daemon()
    await_one_reboot(cluster)


def test_a_crash_of_the_waiting_host_counts_as_its_reboot(cluster, job):
    cluster["n002"].crash()
    cluster.await_boot("n002")
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    assert not cluster["n002"].reboot_commands


def test_partners_that_cannot_reach_each_other_go_by_slurm(cluster):
    cluster.partition("n001", "n002")
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    eventually(lambda: not cluster["n002"].status()["partners"][0]["answers"], "the silence")
    job.finish()
    await_one_reboot(cluster)


def test_a_failed_query_never_costs_an_admins_drain(cluster):
    job = cluster.occupy("n001")
    cluster.update("n001", "drain", "bad dimm")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.stop_controller()
    job.end()
    eventually(
        lambda: "sharediod: Slurm" in cluster["n002"].log().split("request: waiting")[-1],
        "a failed query",
    )
    assert not cluster["n002"].reboot_commands
    cluster.start_controller()
    await_one_reboot(cluster, at_work=["n002"])
    assert cluster.await_node("n001", "DRAIN").reason == "bad dimm"


def test_a_host_that_never_returns_is_shown_and_cleared(make_cluster):
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]}, slurm={"ResumeTimeout": 20})
    cluster["n002"].boots = False
    cluster.scontrol("reboot", "n002,n004")
    cluster.await_boot("n004")
    cluster.await_at_work("n003", "n004")
    cluster.await_node("n001", "DRAIN", reason="sharedio cancel n002")
    text = cluster.sharedio("status").stdout
    assert "n001 is drained (since 2" in text and "n002 is not back" in text
    # The adapter has standby power, so the client's link is there.
    cluster["n001"].set_link("ACTIVE")
    eventually(lambda: cluster["n001"].status()["link"]["up"], "the link")
    assert not cluster["n001"].status()["ready"]
    cluster.sharedio("cancel", "n002")
    cluster.await_at_work("n001")
    assert "DOWN" in cluster.node("n002").flags


def test_a_cancel_is_refused_while_the_host_shuts_down(cluster):
    cluster["n002"].shutdown_time = 16
    cluster.scontrol("reboot", "n002")
    eventually(lambda: cluster["n002"].reboot_commands, "the reboot")
    result = cluster.sharedio("cancel", "n002", check=False)
    assert result.returncode == 1 and "may be shutting down" in result.stderr
    await_one_reboot(cluster)


def test_a_failed_reset_is_cancelled_though_the_client_is_cut_off(cluster):
    cluster.break_hardware("reboot", "hang")
    cluster.scontrol("reboot", "n002")
    eventually(lambda: cluster["n001"].status()["reset_expected"], "the client's promise")
    eventually(lambda: "request: resetting" in cluster["n002"].log(), "the reboot command")
    cluster.partition("n001", "n002")
    cluster.break_hardware("reboot", "fail")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="cannot reboot")
    cluster.sharedio("cancel", "n002")
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    assert not cluster.hardware_log


def test_the_reboot_of_a_host_that_is_off_leaves_its_client_alone(cluster):
    # A client that is still starting would read the request, and take it for a shutdown.
    def reads_nothing():
        before = cluster.requests_by_type().get("REQUEST_NODE_INFO_SINGLE")
        time.sleep(8)
        return cluster.requests_by_type().get("REQUEST_NODE_INFO_SINGLE") == before

    eventually(reads_nothing, "the daemons to come to rest")
    cluster["n002"].halt()
    cluster.update("n002", "down", "no power")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "REBOOT_ISSUED")
    assert cluster.submit("n001", seconds=3).await_end() == "COMPLETED"
    assert cluster.node("n001").at_work
