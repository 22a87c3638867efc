"""Nobody runs a command, and yet an unprotected tray or a failed claim is noticed."""

import json
import signal
import time

import pytest
from controller.tools import QUICK, await_rounds, page, protection
from health.adapter import Adapter
from rig import eventually
from rig.checks import await_one_reboot, await_waiting

TWO_TRAYS = {"n002": ["n001"], "n004": ["n003"]}


def await_notice(cluster, code, nodes, protected):
    """It is said once, however many rounds and restarts follow."""
    eventually(cluster.notices, "NotifyCommand")
    assert protection(cluster) == protected
    await_rounds(cluster)
    cluster.stop_sharedioctld(signal.SIGKILL)
    cluster.start_sharedioctld()
    await_rounds(cluster)
    [notice] = cluster.notices()
    assert (notice["code"], sorted(notice["nodes"])) == (code, nodes)
    assert notice["unprotected"] == (0 in protected.values())
    assert protection(cluster) == protected
    result = cluster.sharedio("status", "--problems", "--json", check=False)
    assert result.returncode == 1 and code in [
        p["code"] for p in json.loads(result.stdout)["problems"]
    ]
    return notice


def give_own_file(cluster, node, change):
    path = cluster[node].home / "own.conf"
    path.write_text(change((cluster.root / "etc/sharedio.conf").read_text()))
    cluster[node].run("mount", "--bind", path, "/etc/slurm/sharedio.conf")
    cluster[node].signal_daemon(signal.SIGHUP)


def test_a_sound_fleet_is_protected_and_silent_through_all_that_is_planned(make_cluster):
    cluster = make_cluster(watch={"WatchTime": 24}, conf={"ResetWaitTime": 1})
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.signal_sharedioctld(signal.SIGHUP)
    job.finish()
    await_one_reboot(cluster)
    cluster.sharedio("power", "off", "n002")
    await_rounds(cluster)
    cluster.sharedio("power", "on", "n002")
    cluster.await_at_work("n001", "n002")
    await_rounds(cluster)
    assert protection(cluster) == {"n002": 1} and cluster.notices() == []
    assert cluster.sharedio("status", "--problems").stdout == "Every tray is at work.\n"


@pytest.mark.parametrize(
    "change",
    [lambda text: text.replace("HostNode=n004", "#"), lambda text: text + "Mode=observe\n"],
    ids=["trays", "mode"],
)
def test_a_file_that_differs(make_cluster, change):
    cluster = make_cluster(TWO_TRAYS, watch=QUICK)
    give_own_file(cluster, "n004", change)
    await_notice(cluster, "files-differ", ["n004"], {"n002": 1, "n004": 0})
    assert "fault: n004: the daemon" in cluster.sharedio("doctor", "ALL", check=False).stdout
    cluster["n004"].run("umount", "/etc/slurm/sharedio.conf")
    cluster["n004"].signal_daemon(signal.SIGHUP)
    eventually(lambda: protection(cluster) == {"n002": 1, "n004": 1}, "the protection")


def test_a_tray_that_is_missing_from_the_file(make_cluster):
    def prepare(cluster):
        cluster["n003"].host = cluster["n004"]
        Adapter(cluster["n003"].sysfs).set("../../sys_image_guid", cluster["n004"].guid)

    cluster = make_cluster(unpaired=["n003", "n004"], watch=QUICK, prepare=prepare)
    await_notice(cluster, "tray-missing", ["n003", "n004"], {"n002": 1, "n004": 0})


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_daemon(make_cluster, how):
    cluster = make_cluster(unpaired=["u1"], watch={"WatchTime": 6})
    eventually(lambda: protection(cluster) == {"n002": 1}, "a first round")
    cluster["u1"].stop_daemon()  # It needs none.
    cluster["n001"].signal_daemon(how)
    await_notice(cluster, "daemon-down", ["n001"], {"n002": 0})


def test_a_reboot_program_that_is_not_ours(make_cluster):
    cluster = make_cluster(TWO_TRAYS, watch=QUICK, slurm={"RebootProgram": '"/bin/true hunter2"'})
    notice = await_notice(cluster, "reboot-program", [], {"n002": 0, "n004": 0})
    assert "hunter2" not in json.dumps(notice)


def test_a_launch_check_that_is_not_listed(make_cluster):
    cluster = make_cluster(watch=QUICK, prepare=lambda c: (c.root / "etc/plugstack.conf").unlink())
    await_notice(cluster, "spank-missing", [], {"n002": 0})


def test_a_launch_check_that_does_not_run_on_one_node(make_cluster):
    def prepare(cluster):
        cluster.at_boot('[ "$2" != n001 ] || mount --bind /dev/null $SLURM_ETC/plugstack.conf')

    cluster = make_cluster(TWO_TRAYS, watch=QUICK, prepare=prepare)
    time.sleep(12)  # A job that is as old as the daemon proves nothing.
    jobs = [cluster.occupy(node) for node in ("n001", "n003")]
    eventually(cluster.notices, "NotifyCommand")
    for job in jobs:
        job.finish()
    await_notice(cluster, "launch-unchecked", ["n001"], {"n002": 0, "n004": 1})


def test_swapped_roles_once_a_reset_has_shown_them(make_cluster):
    def prepare(cluster):
        cluster["n002"].boot_time = 4
        cluster.trays = {"n001": ["n002"]}
        cluster.write_conf({})

    cluster = make_cluster(watch={"WatchTime": 12}, prepare=prepare)
    eventually(lambda: cluster["n001"].status()["partners"][0]["answers"], "its partner")
    eventually(lambda: protection(cluster) == {"n001": 1}, "a first round")
    cluster.scontrol("reboot", "n002")
    cluster.await_boot("n002")
    cluster.await_at_work("n001", "n002")
    cluster.write_watch_conf(QUICK)
    notice = await_notice(cluster, "roles-swapped", ["n001", "n002"], {"n001": 0})
    assert "n002 holds the adapter" in notice["seen"]
    cluster.sharedio("clear", "n001")
    eventually(lambda: protection(cluster) == {"n001": 1}, "the suspicion to end")


def test_a_failed_claim(make_cluster):
    cluster = make_cluster(watch=QUICK)
    cluster.sharedio("guard", "n002", "--keep-on-failure", "--", "/bin/false", check=False)
    notice = await_notice(cluster, "failed", ["n001", "n002"], {"n002": 1})
    assert "sharedio service end n002" in notice["next"]


def test_a_claim_whose_command_was_killed_is_stuck(make_cluster):
    cluster = make_cluster(watch=QUICK)
    cluster.sharedio("guard", "n002", "--", "/bin/sh", "-c", "kill -9 $PPID", check=False)
    eventually(cluster.notices, "NotifyCommand", timeout=120)
    notice = await_notice(cluster, "stuck", ["n001", "n002"], {"n002": 1})
    assert "its command has gone" in notice["seen"]


def test_a_notice_that_fails_is_given_again(make_cluster):
    script = "test -e {root}/ctl/up-again && cat >>{root}/ctl/notified"
    cluster = make_cluster(
        watch=QUICK | {"NotifyCommand": f"\"/bin/sh -c '{script}'\""}, conf={"Mode": "observe"}
    )
    eventually(lambda: 'code="notify"' in page(cluster), "the failure")
    shown = cluster.sharedio("status", "--problems", check=False).stdout
    assert "NotifyCommand fails: exited with 1" in shown
    (cluster.root / "ctl/up-again").touch()
    await_notice(cluster, "observe-mode", [], {"n002": 0})
