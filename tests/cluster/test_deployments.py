"""Slurm as sites set it up: with accounting, a backup, its own user, containers, or IPv6."""

import shutil
import signal

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting
from rig.cluster import slurm_plugin_dir, slurm_release


def use_every_claim(cluster, user=None):
    job = cluster.occupy("n001", user=user)
    cluster.scontrol("reboot", "ASAP", "reason=bios", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)
    cluster.sharedio("guard", "n002", "--", "/bin/true")
    cluster.sharedio("reboot", "ALL")
    assert [machine.boot_count for machine in cluster.machines.values()] == [2, 3]
    cluster.await_at_work("n001", "n002")
    cluster.occupy("n001,n002", user=user).finish()


@pytest.mark.skipif(
    not (
        shutil.which("mariadbd") and (slurm_plugin_dir() / "accounting_storage_mysql.so").exists()
    ),
    reason="needs MariaDB, and a slurmdbd that is built for it",
)
def test_with_slurmdbd(make_cluster):
    def start_accounting(cluster):
        data = f"--datadir={cluster.root}/ctl/database"
        options = ["--no-defaults", data, "--user=root", "--innodb-log-file-size=8M"]
        cluster.run("mariadb-install-db", *options, "--skip-test-db")
        cluster.spawn_logged(
            "mariadbd",
            *options,
            "--skip-grant-tables",
            "--socket=/run/db",
            "--pid-file=/run/db.pid",
        )
        cluster.await_port(3306)
        conf = cluster.root / "etc/slurmdbd.conf"
        conf.write_text(
            "DbdHost=ctl\nSlurmUser=root\nPidFile=/run/slurmdbd.pid\n"
            "StorageType=accounting_storage/mysql\nStorageHost=127.0.0.1\nStorageUser=root\n"
        )
        conf.chmod(0o600)
        cluster.spawn_logged("slurmdbd", "-D")
        cluster.await_port(6819)

    cluster = make_cluster(
        slurm={
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "ctl",
        },
        conf={"ResetWaitTime": 1},
        prepare=lambda cluster: cluster.before_controller.append(start_accounting),
    )
    use_every_claim(cluster)
    events = ["sacctmgr", "-nP", "show", "events", "start=now-1hours", "format=nodename,reason"]
    eventually(lambda: "n001|sharedio: host reset" in cluster.run(*events).stdout, "the event")
    assert cluster.sharedio("purge", "--dry-run").returncode == 0


@pytest.mark.parametrize("saved", [True, False])
def test_a_backup_takes_over_in_the_middle_of_a_claim(make_cluster, saved):
    def name_backup(cluster):
        conf = cluster.root / "etc/slurm.conf"
        line = "SlurmctldHost=ctl\n"
        conf.write_text(conf.read_text().replace(line, f"{line}SlurmctldHost=n003\n"))

    cluster = make_cluster(unpaired=["n003"], slurm={"SlurmctldTimeout": 6}, prepare=name_backup)
    state = cluster.root / "ctl/state"
    job = cluster.occupy("n001")
    cluster.note_state()
    own_pid_file = f"touch /run/pid && mount --bind /run/pid {state}/pid && exec slurmctld -D"
    cluster.spawn_logged("sh", "-c", own_pid_file, on=cluster["n003"].init, name="backup")
    eventually(lambda: cluster.scontrol("ping", check=False).stdout.count("UP") == 2, "the backup")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.stop_controller(signal.SIGTERM if saved else signal.SIGKILL)
    if not saved:
        (state / "node_state").unlink()
        shutil.copy(cluster.root / "ctl/noted/node_state", state)
    eventually(lambda: not cluster.run("sinfo", check=False).returncode, "the takeover")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


@pytest.mark.parametrize("gate", ["on the node", "on the controller"])
def test_with_a_slurm_user_and_private_data(make_cluster, gate):
    cluster = make_cluster(
        slurm={
            "SlurmUser": "slurm",
            "PrivateData": "jobs,nodes,partitions,reservations",
            "SlurmctldParameters": "reboot_from_controller" if "controller" in gate else None,
        },
        conf={"ResetWaitTime": 1, "ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
        prepare=lambda cluster: shutil.chown(cluster.root / "ctl/state", "slurm"),
    )
    owner = cluster.run("ps", "-o", "user=", "-C", "slurmctld").stdout.split()
    assert set(owner) == {"slurm"}
    use_every_claim(cluster, user="nobody")
    result = cluster.sharedio("service", "start", "--reason=x", "n001", user="nobody", check=False)
    assert result.returncode != 0
    await_rest(cluster)


def test_with_a_private_tmp_for_each_job(make_cluster):
    def configure(cluster):
        (cluster.root / "etc/job_container.conf").write_text(
            "AutoBasePath=true\nBasePath=/run/jobs"
        )

    key = "NamespaceType" if slurm_release() >= (25, 11) else "JobContainerType"
    plugin = "namespace/tmpfs" if key == "NamespaceType" else "job_container/tmpfs"
    cluster = make_cluster(
        slurm={key: plugin, "PrologFlags": "Contain"},
        conf={"ResetWaitTime": 1},
        directory="/var/tmp",  # A job does not see the node's /tmp.
        prepare=configure,
    )
    assert "/jobs/" in cluster.run("srun", "-w", "n001", "findmnt", "-n", "/tmp").stdout
    use_every_claim(cluster)


def test_with_ipv6_alone(make_cluster):
    cluster = make_cluster(
        slurm={"CommunicationParameters": "EnableIPv6,DisableIPv4"},
        conf={"ResetWaitTime": 1},
        ipv6=True,
    )
    assert not cluster["n001"].run("ip", "-4", "address", "show", "eth0").stdout
    eventually(lambda: cluster["n001"].status()["partners"][0]["answers"], "the partner")
    use_every_claim(cluster)
