"""What a daemon has used so far. Usage: python3 -m bench.usage PID"""

import json
import os
import re
import shlex
import sys
import time
from pathlib import Path

SETTLING = 65  # The daemon is watchful for a minute after any change.
# For a shell on a node or in the guest: prints usage() of its daemon as JSON.
OF_THE_DAEMON = f'/usr/bin/python3 {shlex.quote(__file__)} "$(cat /run/sharediod.pid)"'


def usage(pid):
    """Its CPU time in ms, with the threads and helpers that have ended, and its size in MiB."""
    own = time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid() returns on Linux.
    ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[13:15]
    helpers = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    resident = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return (own + helpers) * 1000, int(resident) / 1024


if __name__ == "__main__":
    print(json.dumps(usage(int(sys.argv[1]))))
