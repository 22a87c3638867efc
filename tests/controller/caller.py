"""Sends the request on standard input to sharedioctld, signed by munge, and prints the reply."""

import json
import socket
import subprocess
import sys


def munge(command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def call(request):
    with socket.create_connection(("ctl", 6832)) as connection:
        lines = connection.makefile()
        nonce = json.loads(lines.readline())["nonce"]
        envelope = {"node": "sharedioctld", "nonce": nonce, "reply_nonce": "x", "request": request}
        connection.sendall(munge(["munge"], json.dumps(envelope)).encode())
        return json.loads(munge(["unmunge", "--metadata=/dev/null"], lines.readline()))["reply"]


if __name__ == "__main__":
    print(json.dumps(call(json.load(sys.stdin))))
