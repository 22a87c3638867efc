"""Nodes that have no slurm.conf, and so cannot ask Slurm anything until slurmd has fetched one."""

from rig.checks import await_one_reboot, await_waiting


def test_a_whole_tray_reboots_once_the_clients_job_has_ended(make_cluster):
    cluster = make_cluster(
        slurm={"SlurmctldParameters": "enable_configless"},
        prepare=lambda cluster: (cluster.root / "configless").touch(),
    )
    assert "slurm.conf" not in cluster["n002"].run("ls", "/etc/slurm").stdout
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "ASAP", "n[001-002]")
    await_waiting(cluster, job)
    queued = [cluster.submit(node, seconds=5) for node in ("n001", "n002")]
    assert cluster["n001"].status()["jobs"] == [int(job.id)], "the SPANK plugin is in force"
    job.finish()
    cluster.await_boot("n001")
    await_one_reboot(cluster)
    assert [later.await_end() for later in queued] == ["COMPLETED"] * 2
