"""The shipped programs on a real kernel's RDMA stack."""

import platform

import pytest
from qemu.guest import boot
from rig import eventually

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the guest runs this machine's programs"
)

JUDGED = "Nodes=guest Ports=rxe0/1"
SLURM_CONF = """ClusterName=guest
SlurmctldHost=localhost
SlurmUser=root
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=100
SlurmdParameters=config_overrides
NodeName=a NodeHostname=guest NodeAddr=127.0.0.1 Port=7001
NodeName=b NodeHostname=guest NodeAddr=127.0.0.1 Port=7002
PartitionName=main Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def machine():
    with boot() as running:
        yield running


@pytest.fixture
def guest(machine):
    machine.add_adapter()
    return machine


def test_the_daemon_hears_the_kernels_events_even_of_a_drop_that_no_poll_could_see(guest):
    with guest.daemon(JUDGED):
        guest.await_link(events=True, up=True)
        guest.run("ip link set dummy0 down")
        guest.await_link(up=False, fault="rxe0/1 is DOWN")
        guest.run("ip link set dummy0 up")
        guest.await_link(up=True)

        # The daemon is stopped meanwhile, so sysfs never shows it the port as down.
        guest.run("""
            pid=$(cat /run/sharediod.pid)
            kill -STOP $pid
            while grep -h ^State /proc/$pid/task/*/status | grep -qv stopped; do sleep 0.1; done
            ip link set dummy0 down
            ip link set dummy0 up
            until grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state; do sleep 0.1; done
            kill -CONT $pid""")
        eventually(lambda: len(guest.sharedio("events --drops")["events"]) == 2, "both drops")
        assert [event["text"] for event in guest.sharedio("events --drops")["events"]] == [
            "the port went DOWN",
            "the link dropped and came back at once",
        ]


def test_the_daemon_lets_the_device_and_its_driver_go_and_finds_them_again(guest):
    with guest.daemon(JUDGED):
        guest.await_link(events=True, up=True)
        assert "uverbs" in guest.run("ls -l /proc/$(cat /run/sharediod.pid)/fd")
        guest.run("rdma link delete rxe0; /run/busybox rmmod rdma_rxe")
        guest.await_link(up=False, events=False, fault="rxe0/1 is gone")
        guest.add_adapter()
        guest.await_link(events=True, up=True)


def test_a_device_that_udev_renames_is_heard_under_its_new_name(guest):
    with guest.daemon(JUDGED):
        guest.await_link(events=True, up=True)
        guest.write("/etc/slurm/sharedio.conf", "KeyFile=/run/key\nNodes=guest Ports=ibp1s0/1\n")
        guest.run("kill -HUP $(cat /run/sharediod.pid)")
        guest.await_link(up=False)
        guest.run("rdma dev set rxe0 name ibp1s0")
        try:
            guest.await_link(up=True, events=True)
        finally:
            guest.run("rdma dev set ibp1s0 name rxe0")


def test_a_device_that_is_not_judged_is_never_held_so_its_driver_unloads_under_it(guest):
    with guest.daemon(""):
        guest.await_link(events=False, judged=False)
        guest.run("/run/busybox rmmod rdma_rxe")
        eventually(lambda: guest.sharedio("status")["ports"] == [], "the port to go")


def test_stress_moves_real_traffic_through_srun_and_perftest(guest):
    guest.write("/etc/slurm/sharedio.conf", "Nodes=a,b Ports=rxe0/1\n")
    guest.write("/etc/slurm/slurm.conf", SLURM_CONF)
    guest.run("""
        case $(slurmd -V) in
        *\\ 22.*) echo CgroupPlugin=cgroup/v1; echo CgroupMountpoint=/run/no-cgroups ;;
        *) echo CgroupPlugin=disabled ;;
        esac >/etc/slurm/cgroup.conf
        mkdir -p /run/munge /run/slurm-state /run/slurmd-a /run/slurmd-b
        (umask 077; head -c 128 /dev/urandom >/run/munge.key)
        munged --force --key-file=/run/munge.key --log-file=/run/munged.log --seed-file=/run/seed
        slurmctld -D >/run/slurm.log 2>&1 &
        for node in a b; do slurmd -D -N $node >>/run/slurm.log 2>&1 & done""")

    def packets():
        return int(guest.run("cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts"))

    try:
        eventually(lambda: guest.run("sinfo -h -o %t:%D", check=False) == "idle:2\n", "Slurm", 300)
        before = packets()
        result = guest.sharedio("stress a,b --seconds 12 --size 1024 --wait 200")
    finally:
        print(guest.run("tail -n 30 /run/slurm.log"))
    assert [(n["node"], n["partner"], n["port"]) for n in result["nodes"]] == [
        ("a", "b", "rxe0/1"),
        ("b", "a", "rxe0/1"),
    ]
    assert all(node["gbps"] > 0 for node in result["nodes"])
    assert result["outliers"] == []
    assert packets() - before > 1000
