"""Which ports a node must have, within a boot and after one."""

import pytest
from rig import eventually
from rig.checks import await_rest


@pytest.mark.parametrize("gate", ["on the node", "on the controller"])
@pytest.mark.parametrize("node", ["n001", "n002", "n003"])
def test_a_port_in_use_before_a_reboot_is_missed_after_it(make_cluster, node, gate):
    from_controller = gate == "on the controller"
    cluster = make_cluster(
        unpaired=["n003"],
        slurm={
            "ResumeTimeout": 30,
            "SlurmctldParameters": "reboot_from_controller" if from_controller else None,
        },
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
        prepare=lambda cluster: cluster[node].set_link("ACTIVE", "mlx5_1"),
    )
    cluster.scontrol("update", f"nodename={node}", "comment=rack 7")
    machine = cluster[node]
    machine.may_reset.clear()
    cluster.scontrol("reboot", node)
    eventually(lambda: not machine.running, "the shutdown")
    machine.set_link("DOWN", "mlx5_1")
    machine.may_reset.set()
    cluster.await_node(node, "DRAIN", without=["REBOOT_ISSUED"], reason="mlx5_1/1 is DOWN")
    assert "mlx5_1/1 is DOWN" in cluster.sharedio("doctor", node, check=False).stdout
    if from_controller:
        machine.set_link("ACTIVE", "mlx5_1")
    else:
        assert "forget its port" in cluster.sharedio("cancel", node).stdout
    await_rest(cluster)
    cluster.await_at_work(*cluster.machines)
    eventually(lambda: cluster.node(node).comment == "rack 7", "the site's own Comment")


def test_the_doctor_names_an_adapter_that_has_not_returned(make_cluster):
    cluster = make_cluster(
        slurm={"ResumeTimeout": 30},
        prepare=lambda cluster: cluster["n001"].set_link("ACTIVE", "mlx5_1"),
    )
    client = cluster["n001"]
    client.may_reset.clear()
    cluster.scontrol("reboot", "n001")
    eventually(lambda: not client.running, "the shutdown")
    client.set_link(None, "mlx5_1")
    client.may_reset.set()
    cluster.await_node("n001", "DRAIN", without=["REBOOT_ISSUED"], reason="mlx5_1/1 is gone")
    for doctor in (
        cluster.sharedio("doctor", "ALL", check=False),
        client.run("sharedio", "doctor", check=False),
    ):
        assert "mlx5_1/1 is gone" in doctor.stdout and "sharedio cancel" in doctor.stdout


def test_a_port_that_has_a_new_name_after_the_reboot_is_not_missed(make_cluster):
    cluster = make_cluster(prepare=lambda cluster: cluster["n001"].set_link("ACTIVE", "mlx5_1"))
    client = cluster["n001"]
    client.may_reset.clear()
    cluster.scontrol("reboot", "n001")
    eventually(lambda: not client.running, "the shutdown")
    assert "mlx5_1/1" in cluster.node("n001").comment
    (client.sysfs / "mlx5_1").rename(client.sysfs / "ibp65s0")
    client.may_reset.set()
    cluster.await_boot("n001")
    cluster.await_at_work("n001")
    eventually(lambda: not cluster.node("n001").comment, "the note to go")


def test_a_virtual_function_may_come_and_go(cluster):
    client = cluster["n001"]

    def devices():
        return [port["device"] for port in client.status()["ports"]]

    client.set_link("DOWN", "mlx5_2")
    (client.sysfs / "mlx5_2/device").mkdir()
    (client.sysfs / "mlx5_2/device/physfn").symlink_to("../../mlx5_0")
    client.set_link("ACTIVE", "mlx5_2")
    eventually(lambda: [p["state"] for p in client.status()["ports"]] == ["ACTIVE"] * 2, "both")
    assert "it is an SR-IOV function" in client.run("sharedio", "ports").stdout
    client.set_link(None, "mlx5_2")
    eventually(lambda: devices() == ["mlx5_0"], "the function to go")
    assert client.status()["ready"]
    assert cluster.node("n001").at_work
