"""Thousands of node daemons in one process, as sharedioctld sees them. Usage: fake_nodes.py COUNT

Each has an address of its own, as in Records. It answers `brief` until its input ends. For each
line of input, every node reports a drop at once, and it prints a line of JSON when all are stored.
"""

import asyncio
import ctypes
import heapq
import json
import random
import resource
import select
import socket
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


def report_of(index, storm):
    now = int(time.time())
    drop = {"id": storm, "time": now, "kind": "drop", "port": "mlx5_0/1", "jobs": [4711]}
    drop |= {"text": "the port went DOWN", "celsius": 61.0, "traffic_gbps": 310.2}
    drop |= {"errors": {"symbol_error": 3}}
    entry = {"id": storm, "time": now, "action": "link down", "result": "lost"}
    entry |= {"hit": [{"id": 4711}]}
    request = {"op": "report", "node": f"n{index + 1:05}", "events": [drop], "entries": [entry]}
    return request | {"keepsake": {"open": [entry]}}


class Storm:
    """Every node calls at once, with the deadline and the pauses of a real daemon.

    Real nodes have cores of their own, and these share sharedioctld's. So this uses bare epoll, and
    opens the replies afterwards.
    """

    def __init__(self, name):
        self.requests = [report_of(index, name) for index in range(COUNT)]
        self.poll = select.epoll()
        self.calls = {}  # By descriptor, oldest first: the socket, the node and the deadline.
        self.due = [(0, index) for index in range(COUNT)]
        self.tries = [0] * COUNT
        self.replies = []

    def call(self, index):
        own = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        own.bind((f"127.1.{index // 250}.{index % 250 + 1}", 0))
        own.connect_ex(("127.0.0.1", 6832))
        self.calls[own.fileno()] = (own, index, time.monotonic() + 5)
        self.poll.register(own, select.EPOLLIN)

    def retry(self, descriptor):
        own, index, _ = self.calls.pop(descriptor)
        own.close()
        pause = min(2 ** self.tries[index], 60) * random.uniform(0.5, 1)
        heapq.heappush(self.due, (time.monotonic() + pause, index))
        self.tries[index] += 1

    def hear(self, descriptor):
        own, index, _ = self.calls[descriptor]
        line = own.recv(65536)
        if not line:
            raise ConnectionResetError
        if line.startswith(b"{"):
            envelope = {"node": "sharedioctld", "nonce": json.loads(line)["nonce"]}
            own.send(close(envelope | {"reply_nonce": "r", "request": self.requests[index]}))
        else:
            self.replies.append(line)
            self.calls.pop(descriptor)[0].close()

    def run(self):
        """Returns the seconds that it took, and the calls that had to be repeated."""
        start = time.monotonic()
        while self.calls or self.due:
            while self.due and self.due[0][0] <= time.monotonic():
                self.call(heapq.heappop(self.due)[1])
            for descriptor, _ in self.poll.poll(0.05, 256):
                try:
                    self.hear(descriptor)
                except OSError:
                    self.retry(descriptor)
            while self.calls and self.calls[oldest := next(iter(self.calls))][2] < time.monotonic():
                self.retry(oldest)
        seconds = time.monotonic() - start
        assert not any("error" in opened(line)["reply"] for line in self.replies)
        return seconds, sum(self.tries)


async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    await asyncio.start_server(answer, "0.0.0.0", 6831, backlog=4096)
    while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
        outcome = Storm(line).run() if line.startswith("storm") else (0, 0)
        print(json.dumps([*outcome, briefs]), flush=True)


asyncio.run(main())
