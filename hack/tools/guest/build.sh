#!/usr/bin/env bash
# Builds the lab's virtual machine in the folder $1: vmlinuz, initrd.img, disk.raw, and the programs that it gets later.
# It needs no root.
set -euo pipefail
cd "$1"
PATH=$PATH:/usr/sbin

packages=(
  linux-image-cloud-amd64 initramfs-tools systemd-sysv udev dbus procps iproute2 kmod curl xz-utils ca-certificates
  # nodeup would install these, and the guest reaches no mirror.
  iptables nftables libapparmor1 libseccomp2 logrotate
  # The lab runs commands through the agent, and has stand-ins for a CNI and for the pause image.
  qemu-guest-agent containernetworking-plugins busybox-static
)

# nodeup also installs unattended-upgrades, which would have nothing to fetch. An entry in dpkg's list stands in for it.
listed='Package: unattended-upgrades\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: a stand-in\n'
mmdebstrap --quiet --variant=apt --include="${packages[*]}" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
  --customize-hook="printf '$listed' >>\"\$1/var/lib/dpkg/status\"" \
  --customize-hook=': >"$1/etc/resolv.conf"; echo lab >"$1/etc/hostname"; echo "127.0.0.1 localhost lab" >"$1/etc/hosts"' \
  --customize-hook='systemctl --quiet --root="$1" mask apt-daily.timer apt-daily-upgrade.timer fstrim.timer' \
  trixie root.tar

mkdir root programs
tar -xf root.tar -C root --no-same-owner --preserve-permissions --exclude='./dev/*'
cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd.img
cp root/usr/bin/busybox conda/bin/kubelet conda/bin/runc programs/
# In a user namespace the files belong to root, whoever runs this.
unshare --map-root-user mkfs.ext4 -q -T default -d root disk.raw 2G
rm -rf root root.tar conda
