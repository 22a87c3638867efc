"""The socket and the partners' port, against callers that stall, babble or lack the right."""

import json

import pytest
from rig import eventually

PRELUDE = """
import json, socket, subprocess, sys
def local():
    s = socket.socket(socket.AF_UNIX); s.settimeout(30); s.connect("/run/sharedio/sharediod.sock")
    return s.makefile("rwb", buffering=0)
def send(f, data):
    f.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\\n")
    try:
        return json.loads(f.readline() or "null")
    except (ConnectionError, ValueError):
        return None
def remote():
    f = socket.create_connection(("n001", 6831), 30).makefile("rwb", buffering=0)
    return f, json.loads(f.readline())["nonce"]
def signed(nonce, request, node="n001"):
    text = json.dumps({"node": node, "nonce": nonce, "reply_nonce": "x", "request": request})
    return subprocess.check_output(["munge", "-s", text])
def call(f, line):
    f.write(line)
    reply = f.readline()
    if not reply:
        return None
    return json.loads(subprocess.check_output(["unmunge", "-m", "/dev/null"], input=reply))["reply"]
"""


def python(machine, script, **options):
    return json.loads(machine.run("/usr/bin/python3", "-c", PRELUDE + script, **options).stdout)


def test_the_socket_gives_what_status_prints(cluster):
    client = cluster["n001"]
    script = 'print(json.dumps(send(local(), {"op": "status"})))'
    eventually(lambda: python(client, script, user="nobody") == client.status(), "the same status")
    status = client.status()
    assert (status["node"], status["role"], status["ready"]) == ("n001", "client", True)
    assert status["version"] == 1
    eventually(lambda: client.status()["partners"][0]["answers"], "the partner")


def test_garbage_gets_an_error_and_stalls_affect_no_one(cluster):
    script = """
stalled = [local() for _ in range(300)]
for f in stalled[-50:]: f.write(b'{"op":')
lines = [b"\\xff\\x00\\n", b"[]\\n", b"{}\\n", b'{"op":7}\\n', b"[" * 60000 + b"\\n",
         b'{"op":"status","version":2}\\n', b"x" * 70000]
replies = [send(local(), line) for line in lines]
f = local()
print(json.dumps([replies, send(f, b"nonsense\\n"), send(f, {"op": "status"})]))
"""
    replies, nonsense, status = python(cluster["n001"], script, user="nobody")
    assert all("error" in reply for reply in [*replies, nonsense])
    assert "65536 bytes" in replies[-1]["error"]
    assert status["ready"]


def test_an_unprivileged_user_can_change_nothing(cluster):
    script = """
ops = ["reboot", "launch", "refuse", "job_end", "wait_over", "hint", "prepare"]
print(json.dumps([send(local(), {"op": op, "job": 1}) for op in ops]))
"""
    assert all("error" in reply for reply in python(cluster["n002"], script, user="nobody"))
    cluster["n002"].run("sharedio-reboot", user="nobody", check=False)
    assert "Slurm asks" not in cluster["n002"].log()


@pytest.fixture
def munged_cluster(cluster):
    # The host's own word would end a promise before the test could see it.
    cluster["n002"].stop_daemon()
    return cluster


def test_forged_and_replayed_messages_are_dropped(munged_cluster):
    host, client = munged_cluster["n002"], munged_cluster["n001"]
    prepare = '{"op": "prepare", "from": "n002"}'
    script = f"""
prepare = {prepare}
results = {{}}
f, nonce = remote()
text = json.dumps({{"node": "n001", "nonce": nonce, "request": prepare}})
results["unsigned"] = call(f, text.encode() + b"\\n")
f, nonce = remote()
line = bytearray(signed(nonce, prepare)); line[40] ^= 1
results["altered"] = call(f, bytes(line))
f, nonce = remote()
results["for another node"] = call(f, signed(nonce, prepare, "n003"))
f, nonce = remote()
results["for another connection"] = call(remote()[0], signed(nonce, prepare))
f, nonce = remote()
line = signed(nonce, {{"op": "status"}})
assert call(f, line)["node"] == "n001"
results["again"] = call(remote()[0], line)
print(json.dumps(results))
"""
    assert set(python(host, script).values()) == {None}

    ask = "f, nonce = remote(); print(json.dumps(call(f, signed(nonce, {}))))"
    assert "only root" in python(host, ask.format(prepare), user="nobody")["error"]
    assert "unknown op" in python(host, ask.format('{"op": "reboot"}'))["error"]
    assert client.status()["ready"]
    assert python(host, ask.format(prepare))["peer"]["acknowledged"]
    assert not client.status()["ready"]
