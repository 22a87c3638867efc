"""`scontrol reboot` of a busy tray: Backfill=yes, and the client's wait beside an ASAP host's."""

import re
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting

SCHEDULER = "nohold_on_prolog_fail,batch_sched_delay=0,bf_interval=2"


@pytest.fixture
def backfilling(make_cluster):
    return make_cluster(
        cpus=1,
        conf={"Backfill": "yes", "AsapCheckTime": 2},
        slurm={"SchedulerParameters": SCHEDULER},
    )


def reserved_from(cluster):
    return re.findall(r"StartTime=(\S+)", cluster.scontrol("show", "reservations").stdout)


def await_reservation(cluster, job):
    end = cluster.run("squeue", "-hj", job.id, "-o%e").stdout.split()
    eventually(lambda: reserved_from(cluster) == end, f"a reservation from {end}")


def await_end_of_request(cluster):
    await_one_reboot(cluster)
    eventually(lambda: not reserved_from(cluster), "the reservation to go")


def test_short_jobs_run_until_the_reboot(backfilling):
    cluster = backfilling
    first = cluster.occupy("n001", "-t20")
    cluster.scontrol("reboot", "n002")
    await_reservation(cluster, first)
    cluster.await_at_work("n001", "n002")
    long = cluster.submit("n002", "-t60", seconds=1)
    short = cluster.occupy("n002", "-t5")
    cluster.scontrol("update", f"job={first.id}", "TimeLimit=40")
    await_reservation(cluster, first)
    first.finish()
    await_reservation(cluster, short)
    short.finish()
    await_end_of_request(cluster)
    assert long.await_end() == "COMPLETED"
    assert long.events("start")[0][1] > cluster["n002"].reboot_commands[0]


def test_problems_names_the_dead_daemon_of_a_reservation(make_cluster):
    cluster = make_cluster(conf={"Backfill": "yes"}, watch=False)
    job = cluster.occupy("n001", "-t20")
    cluster.scontrol("reboot", "n002")
    await_reservation(cluster, job)
    cluster.await_at_work("n001", "n002")
    cluster["n002"].stop_daemon()
    problems = cluster.sharedio("status", "--problems", check=False)
    assert problems.returncode == 1 and "n002: its reboot cannot go on" in problems.stdout


def test_the_drain_takes_over_before_the_reservation_starts(backfilling):
    cluster = backfilling
    job = cluster.occupy("n001", "-t1")
    cluster.scontrol("reboot", "n002")
    await_reservation(cluster, job)
    await_waiting(cluster, job)
    job.finish()
    await_end_of_request(cluster)


@pytest.mark.parametrize("obstacle", ["no limit", "reservation", "nextstate"])
def test_where_a_reservation_will_not_do_the_tray_drains(backfilling, obstacle):
    cluster = backfilling
    job = cluster.occupy("n001", *([] if obstacle == "no limit" else ["-t20"]))
    if obstacle == "reservation":
        words = "ReservationName=theirs Nodes=n002 Users=daemon StartTime=now Duration=60"
        cluster.scontrol("create", "reservation", *words.split())
    cluster.scontrol("reboot", *(["nextstate=DOWN"] if obstacle == "nextstate" else []), "n002")
    await_waiting(cluster, job)
    assert "sharedio" not in cluster.run("sinfo", "-T").stdout
    job.finish()
    await_one_reboot(cluster, at_work=["n001"])


def test_cancel_withdraws_a_reserved_request(backfilling):
    cluster = backfilling
    job = cluster.occupy("n001", "-t20")
    cluster.scontrol("reboot", "n002")
    await_reservation(cluster, job)
    cluster.await_at_work("n002")
    cluster.sharedio("cancel", "n002")
    await_rest(cluster)
    job.finish()
    await_rest(cluster)
    assert not reserved_from(cluster) and not cluster["n002"].reboot_commands


def test_a_reserved_request_outlives_the_daemon(backfilling):
    cluster = backfilling
    job = cluster.occupy("n001", "-t20")
    cluster.scontrol("reboot", "n002")
    await_reservation(cluster, job)
    cluster["n002"].stop_daemon()
    cluster["n002"].start_daemon()
    job.finish()
    await_end_of_request(cluster)


@pytest.mark.parametrize("words", [[], ["ASAP"]], ids=["plain", "asap"])
def test_the_client_backfills_while_a_busy_host_waits(backfilling, words):
    cluster = backfilling
    own = cluster.occupy("n002", "-t20")
    cluster.scontrol("reboot", *words, "n002")
    await_reservation(cluster, own)
    short = cluster.occupy("n001", "-t5")
    own.finish()
    await_reservation(cluster, short)
    short.finish()
    await_end_of_request(cluster)


@pytest.mark.parametrize("obstacle", ["nextstate", "drain"])
def test_a_request_that_slurm_still_holds_is_not_reserved_either(backfilling, obstacle):
    cluster = backfilling
    own = cluster.occupy("n002", "-t20")
    if obstacle == "drain":
        cluster.scontrol("update", "node=n002", "state=drain", "reason=bad DIMM")
    cluster.scontrol(
        "reboot", *(["ASAP", "nextstate=DOWN"] if obstacle == "nextstate" else []), "n002"
    )
    cluster.await_node("n001", "DRAIN", reason="sharedio: host reset: n002")
    assert not reserved_from(cluster)
    own.finish()
    await_one_reboot(cluster, at_work=["n001"])
    cluster.await_node("n002", "DOWN" if obstacle == "nextstate" else "DRAIN")


def test_a_roll_reboots_once_with_backfill_on(backfilling):
    backfilling.occupy("n001", "-t20", seconds=5)
    backfilling.sharedio("reboot", "ALL")
    await_end_of_request(backfilling)


def test_the_client_drains_while_an_asap_host_is_still_busy(make_cluster):
    cluster = make_cluster(conf={"AsapCheckTime": 2})
    own, clients = cluster.occupy("n002"), cluster.occupy("n001")
    cluster.scontrol("reboot", "ASAP", "n002")
    cluster.await_node("n001", "DRAIN", reason="sharedio: host reset: n002")
    cluster.scontrol("cancel_reboot", "n002")
    cluster.await_at_work("n001", "n002")

    cluster.scontrol("reboot", "ASAP", "n002")
    cluster.await_node("n001", "DRAIN", reason="sharedio: host reset: n002")
    queued = cluster.submit("n001", seconds=1)
    clients.finish()
    own.finish()
    await_one_reboot(cluster)
    assert queued.await_end() == "COMPLETED"
    assert queued.events("start")[0][1] > cluster["n002"].reboot_commands[0]


def test_only_a_busy_host_asks_and_once_in_each_period(make_cluster):
    period = 3
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]}, conf={"AsapCheckTime": period})

    def asked():
        return cluster.requests_by_type().get("REQUEST_NODE_INFO_SINGLE", 0)

    def silent():
        before = asked()
        time.sleep(3 * period)
        return asked() == before

    eventually(silent, "idle trays to ask nothing")
    before, began = asked(), time.monotonic()
    job = cluster.occupy("n001,n002")
    eventually(lambda: asked() >= before + 4, "four checks")
    assert asked() - before <= (time.monotonic() - began) / period
    job.finish()
    eventually(silent, "the checks to end with the job")


def test_a_host_that_was_down_takes_no_job_before_its_reboot(backfilling):
    cluster = backfilling
    job = cluster.occupy("n001", "-t20")
    cluster.update("n002", "down", "bad dimm")
    short = cluster.submit("n002", "-t1", seconds=1)
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_end_of_request(cluster)
    assert short.await_end() == "COMPLETED"
    assert short.events("start")[0][1] > cluster["n002"].reboot_commands[0]


def test_slurm_alone_keeps_only_the_reason_of_a_down_from_before_a_reboot(make_cluster):
    cluster = make_cluster({}, ["n001", "n002"], protected=False)
    for machine in cluster.machines.values():
        machine.may_reset.clear()
    cluster.update("n001", "down", "dimm")
    cluster.scontrol("reboot", "n001")
    cluster.scontrol("reboot", "reason=dimm", "n002")
    down, well = (cluster.await_node(name, "REBOOT_ISSUED") for name in ("n001", "n002"))
    assert "dimm : reboot issued" in down.reason and "dimm : reboot issued" in well.reason
    assert set(down.flags) - {"NOT_RESPONDING"} == set(well.flags) - {"NOT_RESPONDING"}
