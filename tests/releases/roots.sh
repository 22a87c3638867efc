# shellcheck shell=bash
# Debian roots for tests that must not install into this system. To be sourced, by root.

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# One directory for each suite. They are kept for the next run.
roots=${SHAREDIO_ROOTS:-/var/cache/sharedio-roots}

# make_root SUITE [NAME]
make_root() {
  local root=$roots/${2:-$1} mirror
  if [ ! -x "$root/usr/bin/apt-get" ] || [ -e "$root/debootstrap" ]; then
    "$project/packaging/install-deps" debootstrap
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -1)
    mkdir -p "$root"
    # Every suite has the script of sid, and an old debootstrap does not know the new names.
    debootstrap --variant=minbase "$1" "$root" "$mirror" sid
  fi
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
  chmod 755 "$root/usr/sbin/policy-rc.d"
  touch "$root/etc/hosts" # The cluster mounts its own there.
}

# in_root NAME COMMAND...: runs it in /project, which is this tree, read-only. No mount and no
# process outlives the command.
in_root() {
  # chroot would not do: a process that enters a node's mount namespace would leave the root.
  # shellcheck disable=SC2016 # The inner shell expands them.
  unshare --mount --pid --fork --kill-child bash -ec '
    root=$1 project=$2
    shift 2
    mount --bind "$root" "$root"
    cd "$root"
    mkdir -p project old
    mount --bind -o ro "$project" project
    mount -t proc proc proc
    mount --bind -o ro /sys sys
    mount --rbind /dev dev
    pivot_root . old
    hash -r
    umount --lazy /old
    cd /project
    env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1 "$@"
    exit
  ' in_root "$roots/$1" "$project" "${@:2}"
}

# install_in_root NAME PACKAGE...: unlike install-deps, it adds nothing for a build.
install_in_root() {
  in_root "$1" apt-get update -q
  in_root "$1" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${@:2}"
}

# What the cluster in tests/rig needs.
# shellcheck disable=SC2034 # For those who source this.
rig_packages=(slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge iproute2 procps binutils
  python3-pytest python3-pytest-xdist)
