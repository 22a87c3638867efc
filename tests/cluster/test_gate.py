"""The gate when something is wrong: no configuration, no daemon, or a command that fails."""

import json
import shutil
import signal

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting
from rig.rolls import script


def break_conf(cluster):
    conf = cluster.root / "etc/sharedio.conf"
    good = conf.read_text()
    conf.write_text("# trays\nTrays=n[001-003]\n")
    return lambda: conf.write_text(good)


@pytest.mark.parametrize("node", ["n001", "n002"])
def test_without_a_valid_configuration_nothing_reboots(cluster, node):
    cluster[node].stop_daemon()
    mend = break_conf(cluster)
    assert cluster[node].run("sharediod", check=False).returncode == 2
    cluster.scontrol("reboot", node)
    state = cluster.await_node(node, "DRAIN", without=["DOWN"], reason="sharedio.conf:2")
    assert "odd number" in state.reason and state.reason.startswith(f"sharedio: failed: {node}")
    assert not cluster[node].reboot_commands
    mend()
    cluster[node].start_daemon()
    await_one_reboot(cluster, node)


def test_a_bad_file_on_disk_falls_back_on_the_daemons_configuration(cluster):
    job = cluster.occupy("n001")
    mend = break_conf(cluster)
    cluster["n002"].signal_daemon(signal.SIGHUP)
    eventually(lambda: cluster["n002"].status()["config_error"], "the reload to fail")
    assert cluster["n002"].status()["role"] == "host"
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    mend()
    job.finish()
    await_one_reboot(cluster)


def test_sighup_reloads_the_configuration(cluster):
    cluster.trays = {"n001": ["n002"]}
    cluster.write_conf({})
    cluster["n002"].signal_daemon(signal.SIGHUP)
    eventually(lambda: cluster["n002"].status()["role"] == "client", "the new role")


@pytest.mark.parametrize("how", ["dead", "stopped"])
def test_without_a_daemon_the_request_is_handed_back(cluster, how):
    host = cluster["n002"]
    host.stop_daemon() if how == "dead" else host.signal_daemon(signal.SIGSTOP)
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    cluster.await_node(
        "n002", "DRAIN", without=["DOWN", "NOT_RESPONDING"], reason="does not answer"
    )
    assert not host.reboot_commands
    host.start_daemon() if how == "dead" else host.signal_daemon(signal.SIGCONT)
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN").reason.startswith("fw : ")


def test_a_reset_whose_daemon_dies_is_not_called_failed(make_cluster):
    cluster = make_cluster(conf={"RebootCommand": '"{root}/bin/reset"'})
    body = "kill -9 $(cat /run/sharediod.pid); sleep 3; exec $root/bin/hardware reboot"
    script(cluster, "reset", body)
    cluster.scontrol("reboot", "n002")
    await_one_reboot(cluster)
    assert "not rebooting" not in cluster["n002"].log("slurmd")


def test_a_request_that_met_no_daemon_outlasts_a_crash_of_the_controller(cluster):
    host = cluster["n002"]
    host.stop_daemon()
    cluster.note_state()
    # Its registration with the new slurmctld would erase the reason.
    eventually(lambda: cluster.node("n002").fields["SlurmdStartTime"] != "None", "a registration")
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=fw", "n002")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="does not answer")
    cluster.crash_to_noted_state()
    assert "sharedio" not in cluster.node("n002").reason
    host.start_daemon()
    await_one_reboot(cluster, at_work=["n001"])
    assert cluster.await_node("n002", "DOWN").reason.startswith("fw : ")


@pytest.mark.parametrize("how", ["dead", "stopped"])
def test_jobs_launch_without_a_daemon(cluster, how):
    client = cluster["n001"]
    client.stop_daemon() if how == "dead" else client.signal_daemon(signal.SIGSTOP)
    assert cluster.run("srun", "-w", "n001", "hostname").stdout == "n001\n"


def test_the_gate_run_by_hand_resets_nothing(cluster):
    cluster["n002"].run("env", "-i", cluster.root / "prefix/sbin/sharedio-reboot")
    eventually(lambda: "Slurm asks" in cluster["n002"].log(), "the call")
    await_rest(cluster)
    assert not cluster["n002"].reboot_commands


@pytest.mark.parametrize("node", ["n001", "n002"])
def test_a_reboot_command_that_fails_says_so_and_can_be_retried(cluster, node):
    cluster.break_hardware("reboot")
    cluster.scontrol("reboot", node)
    cluster.await_node(node, "DRAIN", without=["DOWN"], reason="exited with 3: the BMC does not")
    assert "DRAIN" in cluster.node("n001").flags
    cluster.break_hardware("reboot", None)
    cluster.scontrol("reboot", node)
    await_one_reboot(cluster, node)


FROM_CONTROLLER = {"SlurmctldParameters": "reboot_from_controller", "SlurmUser": "slurm"}


def give_to_slurm(cluster):
    shutil.chown(cluster.root / "ctl/state", "slurm")


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_the_gate_works_from_the_controller(make_cluster, busy):
    cluster = make_cluster(
        unpaired=["n003"],
        slurm=FROM_CONTROLLER,
        conf={
            "ControllerRebootCommand": '"{root}/bin/hardware reboot"',
            "RebootCommand": "/bin/false",
        },
        prepare=give_to_slurm,
    )
    job = cluster.occupy("n001") if busy else None
    cluster.scontrol("reboot", "ASAP", "n[002-003]")
    cluster.await_boot("n003")
    if job:
        await_waiting(cluster, job)
        job.finish()
    await_one_reboot(cluster, at_work=cluster.machines)


def test_the_controller_never_runs_a_nodes_reboot_command(make_cluster):
    cluster = make_cluster(slurm=FROM_CONTROLLER, prepare=give_to_slurm)
    cluster.scontrol("reboot", "n001")
    cluster.await_node("n001", "DRAIN", without=["DOWN"], reason="no ControllerRebootCommand")
    assert not cluster.hardware_log


@pytest.mark.parametrize("from_controller", [True, False], ids=["controller", "node"])
def test_a_host_that_hangs_while_its_reboot_waits_is_named_with_a_way_out(
    make_cluster, from_controller
):
    cluster = make_cluster(
        slurm={"SlurmdTimeout": 10} | (FROM_CONTROLLER if from_controller else {}),
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
        prepare=give_to_slurm if from_controller else None,
        watch=False,
    )
    job = cluster.occupy("n001")
    if from_controller:
        cluster["n002"].halt()
        cluster.scontrol("reboot", "n002")
        cluster.await_node("n002", "DRAIN", without=["REBOOT_ISSUED"], reason="for its sharediod")
    else:
        cluster.scontrol("reboot", "n002")
        await_waiting(cluster, job)
        cluster["n002"].halt()
    job.finish()

    def advice():
        listed = json.loads(cluster.sharedio("status", "--problems", "--json", check=False).stdout)
        codes = [one["code"] for one in listed["problems"]]
        return codes == ["daemon-down"] and listed["problems"][0]["next"]

    way_out = "scontrol reboot n002" if from_controller else "sharedio power cycle n002"
    assert way_out in eventually(advice, "status to name the silent host")
    cluster.await_node("n001", "IDLE", without=["COMPLETING"])
    assert not cluster.hardware_log
    cluster.run(*way_out.split())
    cluster.await_boot("n002")
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    assert cluster["n002"].boot_count == 2 and not cluster.dead_jobs()
