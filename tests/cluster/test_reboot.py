"""`scontrol reboot` of a host, for each kind of request and each state of its client."""

import json
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting
from rig.cluster import slurm_release


def test_without_us_the_job_dies(make_cluster):
    cluster = make_cluster(protected=False)
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    assert job.await_end() == "FAILED"


@pytest.mark.parametrize("return_to_service", [0, 1, 2])
@pytest.mark.parametrize("words", [[], ["ASAP"]], ids=["plain", "asap"])
def test_the_host_waits_for_its_clients_job(make_cluster, words, return_to_service):
    cluster = make_cluster(slurm={"ReturnToService": return_to_service})
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", *words, "n002")
    await_waiting(cluster, job)
    assert "sharedio: reboot due" in cluster.run("sinfo", "-R").stdout
    queued = [cluster.submit(node, seconds=1) for node in ("n001", "n002")]
    job.finish()
    await_one_reboot(cluster)
    for later in queued:
        assert later.await_end() == "COMPLETED"
        assert later.events("start")[0][1] > cluster["n002"].reboot_commands[0]


@pytest.mark.parametrize("return_to_service", [0, 1, 2])
@pytest.mark.parametrize("words", [[], ["ASAP"]], ids=["plain", "asap"])
def test_an_idle_tray_reboots_without_a_wait(make_cluster, words, return_to_service):
    cluster = make_cluster(slurm={"ReturnToService": return_to_service})
    cluster["n001"].adapter_vanishes = return_to_service == 1
    cluster.scontrol("reboot", *words, "n002")
    eventually(lambda: cluster["n002"].reboot_commands, "the reboot")
    queued = cluster.submit("n001", seconds=5)
    await_one_reboot(cluster)
    assert queued.await_end() == "COMPLETED"
    assert "request: waiting" not in cluster["n002"].log()


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
@pytest.mark.parametrize("return_to_service", [0, 1])
def test_nextstate_down_ends_as_with_slurm_alone(make_cluster, busy, return_to_service):
    cluster = make_cluster(slurm={"ReturnToService": return_to_service})
    job = cluster.occupy("n001") if busy else None
    reason = "fw $(x) 'a' [sio1 b]; ü"
    cluster.scontrol("reboot", "nextstate=DOWN", f"reason={reason}", "n002")
    if job:
        assert reason in await_waiting(cluster, job).reason
        job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    host = cluster.await_node("n002", "DOWN", without=["DRAIN"])
    assert host.reason == f"{reason} : reboot issued : reboot complete"


def test_nextstate_down_with_return_to_service_2_reboots_once(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 2})
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    assert "DRAIN" not in cluster.node("n002").flags


def lift_down_in_reboot(cluster, name, how):
    """Slurm ends REBOOT_ISSUED only on a node that is still DOWN when it returns."""
    machine = cluster[name]
    machine.may_reset.clear()
    cluster.scontrol("reboot", name)
    eventually(lambda: not machine.running, f"{name} to shut down")
    if how == "restart":
        cluster.submit(name, seconds=1)
        cluster.stop_controller()
        cluster.start_controller()
        eventually(lambda: "DOWN" not in cluster.node(name).flags, f"a job to land on {name}")
    else:
        cluster.update(name, "idle")
    machine.may_reset.set()
    cluster.await_boot(name)


@pytest.mark.parametrize("protected", [True, False], ids=["with us", "Slurm alone"])
@pytest.mark.parametrize(("how", "returns"), [("idle", 2), ("restart", 2), ("restart", 0)])
def test_a_hosts_reboot_ends_that_slurm_would_show_for_ever(make_cluster, how, returns, protected):
    if how == "restart" and slurm_release() != (24, 11):
        pytest.skip("known of 24.11 alone")
    cluster = make_cluster(slurm={"ReturnToService": returns}, protected=protected)
    first_start = cluster.node("n002").fields["SlurmdStartTime"]
    lift_down_in_reboot(cluster, "n002", how)
    if protected:
        await_rest(cluster)
        cluster.scontrol("reboot", "n002")
        cluster.await_boot("n002", 3)
        await_rest(cluster)
    else:
        known = (first_start, "None")
        eventually(lambda: cluster.node("n002").fields["SlurmdStartTime"] not in known, "slurmd")
        assert "REBOOT_ISSUED" in cluster.node("n002").flags


def test_slurm_alone_ignores_a_reboot_while_a_crash_has_brought_the_last_one_back(make_cluster):
    cluster = make_cluster(protected=False)
    host = cluster["n002"]
    host.may_reset.clear()
    cluster.scontrol("reboot", "n002")
    eventually(lambda: not host.running, "the host to shut down")
    cluster.note_state()
    host.may_reset.set()
    cluster.await_at_work("n002")
    host.run("sh", "-c", "kill -STOP $(cat /run/slurmd.pid)")  # It has yet to register again.
    cluster.crash_to_noted_state()
    cluster.scontrol("reboot", "n002")
    assert cluster.node("n002").flags & {"REBOOT_ISSUED", "REBOOT_REQUESTED"} == {"REBOOT_ISSUED"}


def test_a_clients_reboot_that_slurm_shows_for_ever_is_named(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 2})
    lift_down_in_reboot(cluster, "n001", "idle")
    cluster.await_node("n001", "IDLE", "REBOOT_ISSUED", without=["NOT_RESPONDING"])
    assert cluster.submit("n001,n002", seconds=1).await_end() == "COMPLETED"
    advice = cluster.sharedio("status", "--problems", check=False).stdout
    assert "nodename=n001 state=drain reason=stale; then scontrol" in advice
    cluster.update("n001", "drain", "stale")
    cluster.update("n001", "resume")
    cluster.await_at_work("n001", "n002")


def test_a_clients_reboot_with_a_reason_leaves_the_drain_ours(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    eventually(lambda: cluster["n001"].status()["drain"], "the client to see its drain")
    cluster.scontrol("reboot", "reason=kernel", "n001")
    job.finish()
    cluster.await_boot("n001")
    await_one_reboot(cluster)


@pytest.mark.parametrize("launch_is_heard", [True, False])
def test_a_suspended_job_counts(cluster, launch_is_heard):
    if not launch_is_heard:
        cluster["n001"].stop_daemon()
    job = cluster.occupy("n001")
    cluster.scontrol("suspend", job.id)
    if not launch_is_heard:
        cluster["n001"].start_daemon()
    tables = cluster.requests_by_type().get("REQUEST_JOB_INFO", 0)
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    assert (cluster.requests_by_type().get("REQUEST_JOB_INFO", 0) == tables) == launch_is_heard
    assert "suspended" in cluster.sharedio("status", "n002").stdout
    cluster.scontrol("resume", job.id)
    job.finish()
    await_one_reboot(cluster)


def test_a_completing_job_counts(make_cluster):
    def add_epilog(cluster):
        epilog = cluster.root / "epilog"
        epilog.write_text(f"#!/bin/sh\nuntil [ -e {cluster.root}/go ]; do /bin/sleep 0.1; done\n")
        epilog.chmod(0o755)

    cluster = make_cluster(slurm={"Epilog": "{root}/epilog"}, prepare=add_epilog)
    job = cluster.occupy("n001")
    job.end()
    cluster.await_node("n001", "COMPLETING")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    (cluster.root / "go").touch()
    await_one_reboot(cluster)


@pytest.mark.parametrize("state", ["down", "drain", "fail"])
def test_an_admins_state_on_the_client_survives(cluster, state):
    job = cluster.occupy("n001") if state != "down" else None
    cluster.update("n001", state, "bad dimm")
    cluster.scontrol("reboot", "n002")
    if job:
        await_waiting(cluster, job)
        assert cluster.node("n001").reason == "bad dimm"
        job.finish()
    await_one_reboot(cluster, at_work=["n002"])
    client = cluster.node("n001")
    assert state.upper() in client.flags
    assert client.reason == "bad dimm"


def test_a_client_that_is_switched_off_holds_nothing_up(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 2})
    cluster["n001"].power_off()

    def stays_down():  # A ping that was under way can return it to work.
        cluster.update("n001", "down", "no power")
        time.sleep(2)
        return "DOWN" in cluster.node("n001").flags

    eventually(stays_down, "n001 to be DOWN")
    cluster.scontrol("reboot", "n002")
    cluster.await_boot("n002")
    cluster.await_at_work("n002")
    assert "no power" in cluster.node("n001").reason
    cluster["n001"].power_on()
    await_one_reboot(cluster)


@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_an_admins_drain_on_the_host_survives(cluster, when):
    job = cluster.occupy("n001")
    if when == "before":
        cluster.update("n002", "drain", "bad dimm")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    if when == "meanwhile":
        cluster.update("n002", "drain", "bad dimm")
    assert "bad dimm" in await_waiting(cluster, job).reason
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])
    host = cluster.await_node("n002", "IDLE", "DRAIN")
    assert host.reason == "bad dimm : reboot issued"


@pytest.mark.parametrize("return_to_service", [0, 2])
def test_a_job_may_outlast_resume_timeout(make_cluster, return_to_service):
    cluster = make_cluster(slurm={"ResumeTimeout": 25, "ReturnToService": return_to_service})
    cluster.update("n002", "drain", "bad dimm")
    # Slurm checks the timeout every 30 s.
    job = cluster.occupy("n001", seconds=62)
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    while not job.events("finished"):
        assert "DOWN" not in cluster.node("n002").flags or job.events("finished")
        time.sleep(1)
    await_one_reboot(cluster, at_work=["n001"])
    assert "bad dimm" in cluster.await_node("n002", "IDLE", "DRAIN").reason


@pytest.mark.parametrize("words", [["ASAP", "n[001-004]"], ["ASAP", "ALL"], ["ALL"]], ids="-".join)
def test_whole_trays_reboot_in_one_command_with_jobs_queued(make_cluster, words):
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]}, cpus=1)
    cluster.occupy("n001", seconds=6)
    cluster.occupy("n004", seconds=6)
    queue = [cluster.submit(seconds=3) for _ in range(16)]
    cluster.scontrol("reboot", *words)
    for name in cluster.machines:
        cluster.await_boot(name)
    assert [job.await_end(timeout=150) for job in queue] == ["COMPLETED"] * len(queue)
    await_one_reboot(cluster, at_work=cluster.machines)
    assert [len(m.reboot_commands) for m in cluster.machines.values()] == [1, 1, 1, 1]


def test_a_job_that_spans_trays_holds_both_hosts(make_cluster):
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]})
    job = cluster.occupy("n001,n003")
    cluster.scontrol("reboot", "n002,n004")
    await_waiting(cluster, job)
    await_waiting(cluster, job, "n004", "n003")
    job.finish()
    await_one_reboot(cluster, "n004", at_work=cluster.machines)
    await_one_reboot(cluster, "n002")


def test_a_host_waits_for_all_three_clients(make_cluster):
    cluster = make_cluster({"a7": ["a8", "a9", "a10"]})
    first, last = cluster.occupy("a8", "-t5"), cluster.occupy("a10", "-t9", user="nobody")
    cluster.scontrol("reboot", "a7")
    await_waiting(cluster, last, "a7", "a10")
    assert all("DRAIN" in node.flags for node in cluster.nodes().values())

    text = cluster.sharedio("status").stdout
    end = cluster.run("squeue", "-h", "-j", last.id, "-o", "%e").stdout.strip()
    assert f"job {last.id} of nobody on a10: running, ends by {end}" in text
    assert f"job {first.id} of root on a8" in text
    entry = json.loads(cluster.sharedio("status", "a9", "--json").stdout)["nodes"][0]
    for status in (entry, cluster["a7"].status(), cluster["a9"].status()):
        assert {str(job["id"]) for job in status["request"]["jobs"]} == {first.id, last.id}

    last.finish()
    await_waiting(cluster, first, "a7", "a8")
    first.finish()
    await_one_reboot(cluster, "a7", at_work=cluster.machines)


def test_a_clients_reboot_never_disturbs_its_host(cluster):
    job = cluster.occupy("n002")
    cluster.scontrol("reboot", "ASAP", "n001")
    await_one_reboot(cluster, "n001")
    job.finish()
    assert "node n002 state set" not in (cluster.root / "ctl/slurmctld.log").read_text()


def test_a_y_cable_host_reboots_freely(make_cluster):
    cluster = make_cluster(tray_options="Adapter=split")
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_one_reboot(cluster)
    job.finish()


def test_a_host_is_known_by_its_name_in_slurm(make_cluster):
    cluster = make_cluster(
        slurm_lines="NodeName=n001 CPUs=2\nNodeName=n002 NodeHostname=right NodeAddr=n002 CPUs=2",
        prepare=lambda cluster: (cluster["n002"].home / "hostname").write_text("right"),
    )
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


def test_observe_mode_logs_and_changes_nothing(make_cluster):
    cluster = make_cluster(conf={"Mode": "observe"})
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    assert job.await_end() == "FAILED"
    cluster.await_boot("n002")
    await_rest(cluster)
    assert "observe: would drain n001" in cluster["n002"].log()
    # From 26.05 slurmd drops what the gate prints, and only syslog has it.
    if slurm_release() < (26, 5):
        assert f"wait: n001 is busy (job {job.id})" in cluster["n002"].log("slurmd")
    assert "REQUEST_UPDATE_NODE" not in cluster.requests_by_type()
