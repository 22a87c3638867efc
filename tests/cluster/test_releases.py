"""What only later releases of Slurm have. tests/releases/run runs these."""

import os

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_waiting
from rig.cluster import slurm_plugin_dir, slurm_release

needs_auth_slurm = pytest.mark.skipif(
    not (slurm_plugin_dir() / "auth_slurm.so").exists(),
    reason="auth/slurm is from 23.11, in a Slurm that is built with libjwt",
)
needs_actions = pytest.mark.skipif(slurm_release() < (26, 5), reason="PowerAction is from 26.05")

GATE = "{root}/prefix/sbin/sharedio-reboot"


def without_munge(make_cluster, key_file="/etc/slurm/slurm.key"):
    def swap_keys(cluster):
        (cluster.root / "munge.key").unlink()
        key = cluster.root / "etc/slurm.key"
        key.write_bytes(os.urandom(1024))
        key.chmod(0o600)

    slurm = {"AuthType": "auth/slurm", "CredType": "cred/slurm"}
    cluster = make_cluster(slurm=slurm, conf={"KeyFile": key_file}, prepare=swap_keys)
    assert "munged" not in cluster.run("ps", "-eo", "comm").stdout
    return cluster


@needs_auth_slurm
@pytest.mark.parametrize("key_file", ["/etc/slurm/slurm.key", None], ids=["key", "no-key"])
def test_without_munge_the_host_waits_for_its_clients_job(make_cluster, key_file):
    """With no KeyFile the daemons cannot talk, and Slurm's records must do."""
    cluster = without_munge(make_cluster, key_file)
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "ASAP", "n002")
    await_waiting(cluster, job)
    queued = cluster.submit("n001", seconds=5)
    job.finish()
    await_one_reboot(cluster)
    assert queued.await_end() == "COMPLETED"
    assert queued.events("start")[0][1] > cluster["n002"].reboot_commands[0]


@needs_auth_slurm
def test_without_munge_a_whole_tray_reboots_under_a_queue(make_cluster):
    """Until slurmd runs, a node that has booted cannot ask Slurm anything."""
    cluster = without_munge(make_cluster)
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "ASAP", "n[001-002]")
    queued = [cluster.submit(node, seconds=5) for node in ("n001", "n002")]
    job.finish()
    cluster.await_boot("n001")
    await_one_reboot(cluster)
    assert [later.await_end() for later in queued] == ["COMPLETED"] * 2


@needs_auth_slurm
def test_without_munge_the_daemons_answer_the_admin(make_cluster):
    cluster = without_munge(make_cluster)
    cluster["n001"].set_link("INIT")
    cluster.await_node("n001", "DRAIN", reason="sharedio:")
    assert "INIT" in cluster.sharedio("status", "n001", check=False).stdout


@needs_actions
@pytest.mark.parametrize("words", [[], ["action=gate"]], ids=["default", "named"])
def test_the_gate_as_a_power_action_on_the_node(make_cluster, words):
    cluster = make_cluster(
        slurm={"RebootProgram": "gate"},
        slurm_lines=f"PowerAction=gate Location=slurmd Program={GATE}\n",
    )
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", *words, "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


@needs_actions
def test_the_gate_as_a_power_action_on_the_controller(make_cluster):
    cluster = make_cluster(
        slurm={"RebootProgram": "gate"},
        slurm_lines=f"PowerAction=gate Location=slurmctld Program={GATE}\n",
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
    )
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)
    assert [node for _, node, _ in cluster.hardware_log] == ["n002"]


@needs_actions
def test_a_forced_reboot_of_the_host_spares_the_clients_job(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "FORCE", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


@needs_actions
def test_an_action_that_passes_the_gate_by_is_noticed(make_cluster):
    cluster = make_cluster(
        slurm_lines='PowerAction=raw Location=slurmctld Program="{root}/bin/hardware reboot"\n'
    )
    cluster["n002"].boots = False
    cluster.scontrol("reboot", "action=raw", "n002")
    cluster.await_node("n001", "DRAIN", reason="sharedio:")
    eventually(lambda: not (cluster["n002"].home / "powered").exists(), "the host to be off")
    cluster["n002"].boots = True
    cluster["n002"].power_on()
    await_one_reboot(cluster)


@pytest.mark.parametrize("power_saving", [False, True])
def test_a_partitions_resume_timeout_counts_where_slurm_applies_it(make_cluster, power_saving):
    programs = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true", "SuspendTime": 9999}
    cluster = make_cluster(
        unpaired=["n003", "n004"],
        slurm=programs if power_saving else {},
        slurm_lines="PartitionName=main Nodes=ALL Default=YES\n"
        "PartitionName=fast Nodes=n[001-002] ResumeTimeout=50\n"
        "PartitionName=slow Nodes=n003 ResumeTimeout=500",
    )
    ask = """import json, socket
with socket.socket(socket.AF_UNIX) as s:
    s.connect("/run/sharedio/sharediod.sock")
    s.sendall(b'{"op":"ready"}\\n')
    print(json.loads(s.recv(4096))["resume_timeout"] or "")"""

    def timeout_of(name):
        return int(eventually(lambda: cluster[name].run("python3", "-c", ask).stdout.strip(), name))

    for_reboots = slurm_release() >= (26, 5)
    assert timeout_of("n002") == (50 if for_reboots or power_saving else 120)
    assert timeout_of("n003") == (500 if for_reboots else 120)
    assert timeout_of("n004") == 120
