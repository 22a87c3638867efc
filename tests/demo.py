"""The story, on a real Slurm cluster: a job killed without sharedio, and saved with it."""

from rig import Cluster, eventually
from rig.checks import await_one_reboot, await_waiting


def show(cluster, *command):
    words = " ".join(f"'{word}'" if " " in word else word for word in command)
    print(f"$ {words}\n{cluster.run(*command).stdout}".rstrip() + "\n", flush=True)


def sinfo(cluster):
    show(cluster, "sinfo", "-N", "-o", "%8N %12T %E")


def begin(cluster, title):
    print(f"=== {title} ===\n")
    job = cluster.occupy("n001", "--time=60")
    print(f"Job {job.id} runs on n001, which borrows the adapter of n002.\n")
    sinfo(cluster)
    show(cluster, "scontrol", "reboot", "n002")
    return job


def without_sharedio():
    with Cluster(protected=False) as cluster:
        job = begin(cluster, "Without sharedio")
        print(f"The adapter resets, and job {job.id} ends {job.await_end()}.\n")
        sinfo(cluster)
        return job.state()


def with_sharedio():
    with Cluster(slurm={"NodeFeaturesPlugins": None}) as cluster:
        job = begin(cluster, "With sharedio")
        await_waiting(cluster, job)
        sinfo(cluster)
        show(cluster, "sharedio", "status")
        job.end()
        print(f"Job {job.id} runs to its end: {job.await_end()}. Now n002 reboots.\n")
        eventually(lambda: not cluster["n002"].running, "n002 to go down")
        sinfo(cluster)
        await_one_reboot(cluster)
        print("Both nodes return by themselves.\n")
        sinfo(cluster)
        eventually(lambda: cluster.entries()[0]["ended"], "the log")
        show(cluster, "sharedio", "log")
        return job.state()


if __name__ == "__main__":
    print("Slurm and munge are real. The nodes are namespaces, and the adapter is simulated.\n")
    without, saved = without_sharedio(), with_sharedio()
    print(f"Without sharedio the job ended {without}, and with it {saved}.")
    raise SystemExit((without, saved) != ("FAILED", "COMPLETED"))
