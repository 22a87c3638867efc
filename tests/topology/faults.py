"""Seeded fat trees on ibsim, with faults at random cables."""

import json
import random

from topology.fat_tree import Fabric, ibsim
from topology.tools import SHAREDIO

COUNTERS = {
    "errors": ["SymbolErrorCounter=60000", "PortRcvErrors=700", "LinkErrorRecoveryCounter=40"],
    "drops": ["LinkDownedCounter=200"],
    "discards": ["PortXmitDiscards=5000"],
    "congestion": ["PortXmitWait=2000000000"],
}


def fat_tree(pods, leaves=4, spines=4, hosts=4, cables=1, cores=2):
    """With one pod it has two levels."""
    fabric = Fabric()
    tops = [fabric.switch(f"core{i}") for i in range(cores * spines if pods > 1 else 0)]
    for pod in range(pods):
        own = [fabric.switch(f"spine{pod}-{i}") for i in range(spines)]
        for i, core in enumerate(tops):
            fabric.cable(own[i % spines], core)
        for leaf in range(pod * leaves, (pod + 1) * leaves):
            names = [f"n{leaf * hosts + i + 1:03}" for i in range(hosts)]
            fabric.leaf(f"leaf{leaf}", names, own * cables)
    return fabric


def sweep(simulator, *options):
    result = simulator.run(SHAREDIO, "fabric", "--json", *map(str, options))
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    report = json.loads(result.stdout)
    is_sound = not report["partial"] and all(finding["old"] for finding in report["findings"])
    assert result.returncode == (0 if is_sound else 1)
    return report


def places(report):
    """Each finding as its code, and its first end."""
    return {(f["code"], f["ends"][0]["name"], f["ends"][0]["port"]) for f in report["findings"]}


def stray(fabric, leaf, port, spine):
    """Moves the upper end of a leaf's uplink."""
    old = fabric.devices[leaf][3][port - 1]
    fabric.unplugged.add(old)
    fabric.devices[spine][3].append((leaf, port))
    fabric.devices[leaf][3][port - 1] = (spine, len(fabric.devices[spine][3]))


def try_seed(seed, directory):
    """Returns the findings that are due, and those that `sharedio fabric` has."""
    dice = random.Random(seed)
    pods, leaves, hosts = dice.choice([1, 3, 4]), dice.randint(5, 7), dice.randint(4, 9)
    fabric = fat_tree(pods, leaves, dice.randint(3, 5), hosts, dice.randint(1, 2))
    due, commands = set(), []
    # Each fault has a leaf of its own. Most of a pod's leaves must be whole for one to stand out.
    chosen = dice.sample(range(pods * leaves), dice.randint(0, 5))
    for count, number in enumerate(chosen):
        name = f"leaf{number}"
        leaf = fabric.named(name)
        links = fabric.devices[leaf][3]
        shapes = ["uplinks", *["wrong-pod"] * (pods > 1)] if count < 2 else []
        code = dice.choice([*COUNTERS, "slow", *shapes * 2])
        port = dice.randint(hosts + 1 if code in shapes else 1, len(links))
        far, far_port = links[port - 1]
        place = (name, port) if port > hosts else (fabric.devices[far][1], far_port)
        if code in COUNTERS:
            device, at = dice.choice([(leaf, port), (far, far_port)])
            counter = f"PortCounters.{dice.choice(COUNTERS[code])}"
            commands.append(f'PerformanceSet "{fabric.id(device)}"[{at}] {counter}')
        elif code == "slow":
            rate = dice.choice(["1xEDR", "4xSDR", "4xFDR", "1xSDR"])
            fabric.rates |= dict.fromkeys(fabric.ends(leaf, port), rate)
        elif code == "wrong-pod":
            stray(fabric, leaf, port, fabric.named(f"spine{(number // leaves + 1) % pods}-0"))
        else:
            fabric.unplugged |= fabric.ends(leaf, port)
            code, place = "uplinks", (name, None)
        due.add((code, *place))
    with ibsim(fabric, directory) as simulator:
        simulator.route()
        for command in commands:
            simulator.console(command)
        report = sweep(simulator)
    assert not report["partial"] and len(places(report)) == len(report["findings"])
    return due, places(report)
