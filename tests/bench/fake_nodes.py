"""Thousands of node daemons in one process, as sharedioctld sees them. Usage: fake_nodes.py COUNT

Each has an address of its own, as in Records. It answers `brief` until its input ends. For each
line of input, every node reports a drop at once, and it prints a line of JSON when all are stored.
"""

import asyncio
import ctypes
import json
import random
import resource
import sys
import time

MUNGE = ctypes.CDLL("libmunge.so.2")
LIBC = ctypes.CDLL(None)
COUNT = int(sys.argv[1])
briefs = 0


def close(message):
    text, credential = json.dumps(message).encode(), ctypes.c_void_p()
    assert MUNGE.munge_encode(ctypes.byref(credential), None, text, len(text)) == 0
    line = ctypes.string_at(credential) + b"\n"
    LIBC.free(credential)
    return line


def opened(line):
    text, size = ctypes.c_void_p(), ctypes.c_int()
    assert MUNGE.munge_decode(line, None, ctypes.byref(text), ctypes.byref(size), None, None) == 0
    message = json.loads(ctypes.string_at(text, size.value))
    LIBC.free(text)
    return message


def brief(number):
    host = number + number % 2
    guid = "0c42:a103:{:04x}:0000".format
    return {
        "observes": False,
        "tray": {
            "host": f"n{host:05}",
            "clients": [f"n{host - 1:05}"],
            "adapter": "shared",
            "policy": "drain",
        },
        **{"started": 1798000000, "checked": 1798000000, "busy": True, "link_up": True},
        **{"unfit": False, "drops": 0, "took_link": "", "unheard": ""},
        "guids": [[guid(number), guid(host)]],
    }


async def answer(reader, writer):
    global briefs
    writer.write(b'{"version":1,"nonce":"n"}\n')
    request = opened(await reader.readline())
    node, op = request["node"], request["request"]["op"]
    briefs += op == "brief"
    reply = {"brief": brief(int(node[1:]))} if op == "brief" else {"standing": "fit"}
    writer.write(close({"node": node, "nonce": request["reply_nonce"], "reply": reply}))
    writer.close()


async def send(index, request):
    source = (f"127.1.{index // 250}.{index % 250 + 1}", 0)
    reader, writer = await asyncio.open_connection("127.0.0.1", 6832, local_addr=source)
    try:
        nonce = json.loads(await reader.readline())["nonce"]
        envelope = {"node": "sharedioctld", "nonce": nonce, "reply_nonce": "r", "request": request}
        writer.write(close(envelope))
        assert "error" not in opened(await reader.readline())["reply"]
    finally:
        writer.close()


async def report(index, storm):
    """With the deadline and the pauses of a real daemon. Returns how often it had to try again."""
    now = int(time.time())
    drop = {
        "id": storm,
        "time": now,
        "kind": "drop",
        "port": "mlx5_0/1",
        "text": "the port went DOWN",
    }
    drop |= {"celsius": 61.0, "traffic_gbps": 310.2, "errors": {"symbol_error": 3}, "jobs": [4711]}
    entry = {
        "id": storm,
        "time": now,
        "action": "link down",
        "result": "lost",
        "hit": [{"id": 4711}],
    }
    request = {"op": "report", "node": f"n{index + 1:05}", "events": [drop], "entries": [entry]}
    for retries in range(10):
        try:
            await asyncio.wait_for(send(index, request | {"keepsake": {"open": [entry]}}), 5)
            return retries
        except (TimeoutError, OSError, ValueError, AssertionError):
            await asyncio.sleep(min(2**retries, 60) * random.uniform(0.5, 1))
    raise RuntimeError("a node has given up")


async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    await asyncio.start_server(answer, "0.0.0.0", 6831, backlog=4096)
    while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
        start = time.monotonic()
        nodes = range(COUNT) if line.startswith("storm") else ()
        retries = sum(await asyncio.gather(*(report(index, line) for index in nodes)))
        print(json.dumps([time.monotonic() - start, retries, briefs]), flush=True)


asyncio.run(main())
