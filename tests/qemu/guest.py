"""Debian's kernel under qemu, with rdma_rxe: real verbs events and real traffic, and no network."""

import contextlib
import fcntl
import json
import lzma
import os
import re
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from rig import PREFIX, PROJECT, eventually

CACHE = PROJECT / "build/qemu"
MODULES = ["virtio_pci", "9pnet_virtio", "9p", "dummy", "crc32_generic", "rdma_rxe"]


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def unpack_kernel():
    """The package is unpacked, never installed."""
    if (CACHE / "kernel").exists():
        return
    depends = output_of("apt-cache", "depends", "linux-image-amd64", text=True)
    names = re.findall(r"Depends: (linux-(?:image|binary|modules)-\d\S+)", depends)
    if not list(CACHE.glob("*.deb")):
        output_of("apt-get", "download", *names, cwd=CACHE)
    draft = CACHE / "unpacked"
    for package in CACHE.glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, draft)
    files = {path.name.split(".")[0].replace("-", "_"): path for path in draft.rglob("*.ko*")}
    modules = CACHE / "modules"
    modules.mkdir(exist_ok=True)
    order = []

    def add(name):
        if name in files and f"{name}.ko" not in order:  # Others are built in.
            code = files[name].read_bytes()
            code = lzma.decompress(code) if files[name].suffix == ".xz" else code
            for other in re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(","):
                add(other.replace("-", "_"))
            (modules / f"{name}.ko").write_bytes(code)
            order.append(f"{name}.ko")

    for name in MODULES:
        add(name)
    (modules / "order").write_text("".join(f"{name}\n" for name in order))
    next(draft.rglob("vmlinuz*")).rename(CACHE / "kernel")
    shutil.rmtree(draft)


def pack_initramfs(directory):
    tree = directory / "initramfs"
    shutil.copytree(CACHE / "modules", tree / "modules")
    for name in ("bin", "host"):
        (tree / name).mkdir()
    shutil.copy(shutil.which("busybox"), tree / "bin")
    shutil.copy(Path(__file__).with_name("init"), tree)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    archive = output_of("cpio", "-o", "-H", "newc", cwd=tree, input=names.encode())
    (directory / "initrd").write_bytes(archive)


class Guest:
    def __init__(self, process):
        self.process = process

    def read_until(self, pattern, timeout):
        text, deadline = "", time.monotonic() + timeout
        while not (found := re.search(pattern, text)):
            left = max(deadline - time.monotonic(), 0)
            assert select.select([self.process.stdout], [], [], left)[0], f"no answer: {text}"
            more = os.read(self.process.stdout.fileno(), 65536)
            assert more, f"the guest has stopped: {text}"
            text += more.decode(errors="replace")
        return text[: found.start()], found

    def run(self, script, check=True, timeout=240):
        """Returns the output of a shell script, or None if it fails and `check` is off."""
        line = f'sh -ec {shlex.quote(script)} </dev/null; echo "=status $?="\n'
        self.process.stdin.write(line.encode())
        self.process.stdin.flush()
        output, status = self.read_until(r"=status (\d+)=\n", timeout)
        assert not check or status[1] == "0", f"{script}: {output}"
        return output if status[1] == "0" else None

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} >{path}")

    def add_adapter(self):
        self.run("""
            [ -e /sys/module/rdma_rxe ] || /run/busybox insmod /run/modules/rdma_rxe.ko
            ip address replace 10.98.0.1/24 dev dummy0
            ip link set dummy0 up
            [ -e /sys/class/infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev dummy0""")

    @contextlib.contextmanager
    def daemon(self, conf):
        """The shipped sharediod, with no controller to talk to."""
        self.write("/etc/slurm/sharedio.conf", f"KeyFile=/run/key\nLinkStableTime=1\n{conf}\n")
        self.run(f"""
            (umask 077; head -c 64 /dev/urandom >/run/key)
            printf 'ClusterName=none\\nSlurmctldHost=localhost\\n' >/run/none.conf
            rm -rf /run/sharedio
            SLURM_CONF=/run/none.conf {PREFIX}/sbin/sharediod >/run/sharediod.log 2>&1 &
            echo $! >/run/sharediod.pid
            until [ -S /run/sharedio/sharediod.sock ]; do kill -0 $!; sleep 0.2; done""")
        try:
            yield
        finally:
            print(self.run("cat /run/sharediod.log; kill $(cat /run/sharediod.pid)"))
            self.run("flock /run/sharedio/lock true")

    def sharedio(self, arguments):
        return json.loads(self.run(f"{PREFIX}/bin/sharedio {arguments} --json"))

    def await_link(self, **wanted):
        def matches():
            # On a busy host, the guest can stand still for longer than the command waits.
            status = self.run(f"{PREFIX}/bin/sharedio status --json", check=False)
            return status and wanted.items() <= json.loads(status)["link"].items()

        eventually(matches, f"the link to be {wanted}", 240)


@contextlib.contextmanager
def boot():
    CACHE.mkdir(parents=True, exist_ok=True)
    open("/etc/hosts", "a").close()  # A minimal root has none for the guest to mount over.
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unpack_kernel()
    with tempfile.TemporaryDirectory(prefix="sharedio-qemu-") as name:
        directory = Path(name)
        pack_initramfs(directory)
        share = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
        command = [
            *("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64"),
            *("-accel", "tcg", "-nic", "none", "-cpu", "max", "-m", "1024"),
            *("-nodefaults", "-display", "none", "-no-reboot", "-virtfs", share),
            *("-kernel", CACHE / "kernel", "-initrd", directory / "initrd"),
            *("-append", "console=ttyS0 panic=-1 quiet mitigations=off cryptomgr.notests"),
            *("-serial", f"file:{directory}/console", "-serial", "stdio"),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                guest = Guest(process)
                guest.read_until("ready\n", 400)
                yield guest
            finally:
                process.kill()
                print((directory / "console").read_text(errors="replace")[-3000:])
