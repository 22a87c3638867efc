"""Our plugins do no harm, and the launch check runs where Slurm skips them."""

import json
import re
import subprocess
import time

import pytest
from rig import PLUGIN_DIR, eventually
from rig.cluster import slurm_release

PROLOG = "{root}/prefix/sbin/sharedio-prolog"
needs_run_in_job = pytest.mark.skipif(slurm_release() < (24, 5), reason="RunInJob is from 24.05")


@pytest.mark.parametrize("plugin", ["spank_sharedio.so", "node_features_sharedio.so"])
def test_a_plugin_needs_only_the_c_library(plugin):
    loaded = subprocess.check_output(["readelf", "-d", PLUGIN_DIR / plugin], text=True)
    needed = set(re.findall(r"NEEDED.*\[([^.]+)", loaded))
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld-")} <= {
        *("libc", "libm", "libdl", "libpthread", "librt")
    }


def test_a_users_own_libraries_do_not_stop_srun(cluster):
    for name in ("libstdc++.so.6", "libfmt.so.9"):
        (cluster.root / "jobs" / name).write_text("not the one that we were built with")
    srun = ["env", f"LD_LIBRARY_PATH={cluster.root}/jobs", "srun", "-w", "n001", "hostname"]
    assert cluster.run(*srun).stdout == "n001\n"


def test_features_are_added_and_removed_as_without_a_plugin(make_cluster):
    cluster = make_cluster(slurm_lines="NodeName=n[001-002] CPUs=2 Features=rack1")

    def features(field):
        return set(cluster.node("n001").fields[field].split(","))

    def update(**lists):
        words = [f"{key}={','.join(sorted(names))}" for key, names in lists.items()]
        cluster.scontrol("update", "nodename=n001", *words)

    eventually(lambda: features("ActiveFeatures") >= {"rack1", "sharedio_client"}, "the report")
    before = features("ActiveFeatures")
    more = before | {"fast"}
    # From 25.11, Slurm tells no plugin of an update.
    is_told = slurm_release() < (25, 11)
    update(AvailableFeatures=more, **{} if is_told else {"ActiveFeatures": more})
    assert cluster.run("srun", "-C", "fast", "--immediate=30", "hostname").stdout == "n001\n"
    if is_told:
        update(ActiveFeatures=before)
        assert (features("AvailableFeatures"), features("ActiveFeatures")) == (more, before)
        update(ActiveFeatures=more)
    cluster.scontrol("reboot", "n001")
    cluster.await_boot("n001")
    cluster.await_at_work("n001")
    assert features("ActiveFeatures") == more
    update(AvailableFeatures=before, ActiveFeatures=before)
    assert features("AvailableFeatures") == features("ActiveFeatures") == before


@pytest.mark.skipif(slurm_release() < (25, 11), reason="our plugin mends this before 25.11")
def test_slurms_own_plugin_leaves_an_added_feature_inactive_too(make_cluster):
    cluster = make_cluster(
        protected=False,
        slurm={"NodeFeaturesPlugins": "node_features/helpers"},
        slurm_lines="NodeName=n[001-002] CPUs=2 Features=rack1",
        prepare=lambda new: (new.root / "etc/helpers.conf").write_text(
            "Feature=mode Helper=/bin/true\n"
        ),
    )
    cluster.scontrol("update", "nodename=n001", "AvailableFeatures=rack1,fast")
    fields = cluster.node("n001").fields
    assert "fast" in fields["AvailableFeatures"] and "fast" not in fields["ActiveFeatures"]


def test_power_saving_is_off_without_a_suspend_time(make_cluster):
    programs = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true"}
    assert "suspend-program" not in doctor(make_cluster(slurm=programs))[0]
    lines = "PartitionName=main Nodes=ALL Default=YES SuspendTime=3600"
    assert "suspend-program" in doctor(make_cluster(slurm=programs, slurm_lines=lines))[0]


def doctor(cluster, *options):
    report = json.loads(cluster.sharedio("doctor", "--json", *options, check=False).stdout)
    return [finding["code"] for finding in report["findings"]], report


def without_spank(cluster):
    (cluster.root / "etc/plugstack.conf").unlink()


def assert_jobs_are_checked(cluster):
    codes, report = doctor(cluster, "--try-job")
    assert not {"spank-missing", "run-in-job", "launch-unchecked", "epilog"} & set(codes)
    assert report["launch_checked"] == ["n001", "n002"]
    client = cluster["n001"]
    eventually(lambda: not client.status()["jobs"], "the epilog")
    client.stop_daemon()
    cluster.sharedio("service", "start", "--reason=fan", "n001")
    cluster.update("n001", "resume")
    job = cluster.submit("n001")
    cluster.await_node("n001", "DRAIN", reason="rolog")
    assert not job.events("start")


def test_the_prolog_command_stands_in_for_the_plugin(make_cluster):
    assert_jobs_are_checked(
        make_cluster(
            slurm={"Prolog": PROLOG, "Epilog": PROLOG},
            conf={"LaunchWaitTime": 2},
            prepare=without_spank,
        )
    )


@needs_run_in_job
def test_the_prolog_command_runs_in_the_job(make_cluster):
    slurm = {"PrologFlags": "RunInJob", "Prolog": PROLOG, "Epilog": PROLOG}
    assert_jobs_are_checked(make_cluster(slurm=slurm, conf={"LaunchWaitTime": 2}))


@needs_run_in_job
def test_run_in_job_skips_the_plugin_and_the_doctor_says_so(make_cluster):
    cluster = make_cluster(slurm={"PrologFlags": "RunInJob"})
    assert {"run-in-job", "launch-unchecked"} <= set(doctor(cluster, "--try-job")[0])
    # No daemon has heard of it, and the node's record does not show it.
    job = cluster.occupy("n001")
    cluster.scontrol("suspend", job.id)
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "DRAIN", reason=f"job {job.id}")
    assert not cluster["n002"].reboot_commands


def test_the_doctors_job_proves_the_check_anew(make_cluster):
    def prepare(cluster):
        without_spank(cluster)
        script = cluster.root / "jobs/prolog"
        script.write_text(f"#!/bin/sh\n{PROLOG.format(root=cluster.root)}\n")
        script.chmod(0o755)

    cluster = make_cluster(slurm={"Prolog": "{root}/jobs/prolog"}, prepare=prepare)
    assert doctor(cluster, "--try-job")[1]["launch_checked"] == ["n001", "n002"]
    (cluster.root / "jobs/prolog").write_text("#!/bin/sh\n")
    codes, report = doctor(cluster, "--try-job")
    assert "launch-unchecked" in codes and not report["launch_checked"]


def test_the_doctor_tells_from_a_running_job_whether_it_was_checked(make_cluster):
    cluster = make_cluster(prepare=without_spank)
    codes, report = doctor(cluster)
    assert "launch-unchecked" not in codes
    assert "--try-job" in str(report["skipped"])
    time.sleep(11)  # A job from just after the daemon's start proves nothing.
    cluster.occupy("n001")
    eventually(lambda: "launch-unchecked" in doctor(cluster)[0], "the finding", interval=2)
