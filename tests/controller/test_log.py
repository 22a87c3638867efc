"""`sharedio log`: who asked for what, what it waited for, and how it ended."""

import signal
import subprocess

import pytest
from controller.tools import QUICK, await_entry, await_rounds, flap, ids
from rig import eventually
from rig.checks import await_one_reboot, await_waiting
from rig.slurm import Job

SUDO = ("env", "SUDO_USER=alice", "sharedio")


def test_a_reboot_is_one_entry_from_its_request_to_the_boot(cluster):
    job = cluster.occupy("n001", user="nobody")
    cluster.scontrol("reboot", "reason=new bios", "n002")
    await_waiting(cluster, job)
    await_entry(cluster, "reboot", "waiting", reason="new bios", user="root", ended=None)
    cluster["n002"].stop_daemon()
    cluster["n002"].start_daemon()
    job.finish()
    await_one_reboot(cluster)
    entry = await_entry(cluster, "reboot", "rebooted")
    assert entry["waited_for"] == [{"id": int(job.id), "user": "nobody"}]
    assert [e["action"] for e in cluster.entries("n001")] == ["reboot"]
    assert f"waited for job {job.id} (nobody)" in cluster.sharedio("log").stdout


def test_a_boot_in_a_repair_is_not_put_down_to_us(cluster):
    cluster.sharedio("service", "start", "n001", "--reason", "fan")
    cluster["n001"].crash()
    assert await_entry(cluster, "boot", reason="while it was drained: repair")["nodes"] == ["n001"]


def test_a_clients_reboot_and_a_crash_are_told_apart(cluster):
    cluster.scontrol("reboot", "reason=kernel", "n001")
    await_entry(cluster, "reboot", "rebooted", nodes="n001", reason="kernel")
    cluster.await_at_work("n001")
    job = cluster.occupy("n001")
    cluster["n002"].crash()
    assert await_entry(cluster, "boot", reason="Slurm shows no cause")["nodes"] == ["n002"]
    eventually(lambda: any(e["ended"] and ids(e["hit"]) == [job.id] for e in cluster.entries()), "")
    assert [e["result"] for e in cluster.entries() if e["hit"]] == ["drained, and back"]


def test_a_reboot_from_the_controller_is_logged(make_cluster):
    cluster = make_cluster(
        slurm={"SlurmctldParameters": "reboot_from_controller"},
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
    )
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "reason=bmc", "n002")
    await_waiting(cluster, job)
    await_entry(cluster, "reboot", "waiting")
    job.finish()
    await_one_reboot(cluster)
    assert ids(await_entry(cluster, "reboot", "rebooted", reason="bmc")["waited_for"]) == [job.id]
    assert len(cluster.entries()) == 1


def test_both_kinds_of_cancel_show(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.update("n002", "resume")
    await_entry(cluster, "reboot", "cancelled by a resume")
    cluster.await_at_work("n001", "n002")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.run(*SUDO, "cancel", "n002")
    await_entry(cluster, "cancel", "cancelled", user="alice")
    eventually(lambda: all(e["ended"] for e in cluster.entries()), "the request's end")
    results = [e["result"] for e in cluster.entries() if e["action"] == "reboot"]
    assert results == ["cancelled by a resume", "cancelled"]


def test_each_command_names_the_sudo_user_its_jobs_and_its_result(make_cluster):
    cluster = make_cluster(conf={"ResetWaitTime": 1})
    job = cluster.occupy("n001")
    guard = cluster.spawn(*SUDO, "guard", "n002", "--reason", "fw", "--", "/bin/false")
    await_entry(cluster, "guard", "waiting", waited_for=[{"id": int(job.id), "user": "root"}])
    assert "by alice: fw" in cluster.node("n002").reason
    job.finish()
    assert guard.wait() == 1
    victim = cluster.occupy("n001")
    cluster.run(*SUDO, "service", "start", "n001", "--force", "--reason", "leak")
    cluster.run(*SUDO, "service", "end", "n001")
    cluster.run(*SUDO, "service", "start", "n001", "--dry-run", "--reason", "not really")
    cluster.run(*SUDO, "power", "cycle", "n002", "--reason", "reseat")
    cluster.await_at_work("n001", "n002")
    cluster.run(*SUDO, "reboot", "ALL", "--reason", "image")
    own = [e for e in cluster.entries() if e["user"] == "alice"]
    assert [(e["action"], e["reason"], e["result"]) for e in own] == [
        ("guard", "fw", "failed, and released: /bin/false exited with 1"),
        ("service start", "leak", "safe to pull"),
        ("service end", "", "released"),
        ("power cycle", "reseat", "done"),
        ("roll", "image", "done"),
    ]
    assert ids(own[1]["hit"]) == [victim.id]
    assert all(entry["nodes"] == ["n002", "n001"] and entry["ended"] for entry in own)
    assert cluster.entries("--until", "1h") == []
    assert len(cluster.entries("--since", "1h")) == len(cluster.entries())
    assert cluster.sharedio("log", "--since", "2026-02-30", check=False).returncode == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_commands_and_reboots_go_on_without_it_and_are_logged_later(make_cluster, how):
    cluster = make_cluster(conf={"ResetWaitTime": 1}, watch=QUICK)
    cluster.signal_sharedioctld(how)
    result = cluster.sharedio("guard", "n002", "--reason", "unheard", "--", "/bin/true")
    assert result.stderr.count("The log gets this later") == 1
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "reason=unseen", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)
    assert "sharedioctld on ctl does not answer" in cluster.sharedio("log", check=False).stderr
    assert cluster.sharedio("events", "ALL").returncode == 0
    assert "Not examined: earlier boots" in cluster.sharedio("doctor", "ALL").stdout
    if how == signal.SIGSTOP:
        cluster.stop_sharedioctld(signal.SIGKILL)
    cluster.start_sharedioctld()
    eventually(lambda: not list((cluster.root / "ctl/sharedio/unsent").iterdir()), "the files")
    await_entry(cluster, "guard", "done", reason="unheard")
    await_entry(cluster, "reboot", "rebooted", reason="unseen")
    assert len(cluster.entries()) == 2


def test_private_jobs_are_shown_only_to_their_owner_and_to_root(make_cluster):
    cluster = make_cluster(slurm={"PrivateData": "jobs"}, watch=QUICK)
    # Jobs that outlive the drop. One that died of it might be gone before the daemon looks.
    sleep = ["sbatch", "--parsable", "-o/dev/null", "-wn001", "--wrap=sleep 600"]
    own, other = (
        Job(cluster, cluster.run(*sleep, user=u).stdout.strip()) for u in ("nobody", "daemon")
    )
    eventually(lambda: len(cluster["n001"].status()["jobs"]) == 2, "both jobs to start")
    cluster.scontrol("reboot", "n002")
    eventually(lambda: len(await_entry(cluster, "reboot")["waited_for"]) == 2, "both jobs")
    flap(cluster, "n001")
    assert sorted(ids(await_entry(cluster, "link down")["hit"])) == [own.id, other.id]
    await_rounds(cluster, 1)
    seen = cluster.entries(user="nobody")
    assert sorted(ids(entry["waited_for"] + entry["hit"]) for entry in seen) == [[], [own.id]]
    assert "hit" not in cluster.sharedio("log", user="nobody").stdout
    conf = cluster.root / "etc/slurm.conf"
    conf.write_text(conf.read_text().replace("PrivateData=jobs", "PrivateData=nodes"))
    cluster.stop_controller()
    cluster.start_controller()
    refusal = lambda: cluster.sharedio("log", user="nobody", check=False).stderr  # noqa: E731
    eventually(lambda: "PrivateData hides the nodes" in refusal(), "the refusal")


def test_a_site_without_it_is_told_so(make_cluster):
    cluster = make_cluster(watch=False, conf={"ResetWaitTime": 1})
    result = cluster.sharedio("log", check=False)
    assert result.returncode == 2 and "no ControllerHost" in result.stderr
    assert cluster.sharedio("guard", "n002", "--", "/bin/true").stderr == ""
    job = cluster.occupy("n001")
    roll = cluster.spawn("sharedio", "reboot", "ALL", stdout=subprocess.DEVNULL)
    cluster.await_node("n002", "DRAIN")
    job.finish()
    assert roll.wait() == 0
    await_one_reboot(cluster)


def test_a_reboot_that_has_failed_stays_in_the_log(make_cluster):
    cluster = make_cluster(conf={"RebootCommand": "/bin/false"})

    def results():
        return [(entry["reason"], entry["result"]) for entry in cluster.entries("n002")]

    cluster.scontrol("reboot", "reason=first", "n002")
    eventually(lambda: "failed" in str(results()), "the failure")
    cluster.await_node("n002", "DRAIN", reason="cannot reboot")
    cluster.write_conf({})
    cluster.scontrol("reboot", "reason=second", "n002")
    eventually(lambda: ("second", "rebooted") in results(), "the second try")
    assert results()[0][0] == "first" and results()[0][1].startswith("failed")


def test_a_reboot_that_met_no_daemon_keeps_its_reason_and_needs_no_second_command(cluster):
    cluster["n002"].stop_daemon()
    cluster.scontrol("reboot", "reason=bios", "n002")
    cluster.await_node("n002", "DRAIN", reason="cannot reboot")
    problems = cluster.sharedio("status", "--problems", check=False).stdout
    assert "mend that, and the reboot goes ahead" in problems
    cluster["n002"].start_daemon()
    await_entry(cluster, "reboot", "rebooted", reason="bios")
