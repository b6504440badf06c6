#!/usr/bin/env bash
# build.sh CACHE VERSION…: builds the host for host.sh. Each msb is in /msb/VERSION, with the test images in its home.
set -euo pipefail
cd "$1"
shift
rm -rf full plain host
export DEBIAN_FRONTEND=noninteractive

needed=(mmdebstrap qemu-system-x86 busybox-static e2fsprogs)
command -v npm >/dev/null || needed+=(npm)
if ! dpkg -s "${needed[@]}" >/dev/null 2>&1; then
	apt-get update -qq
	apt-get install -y -qq --no-install-recommends "${needed[@]}"
fi

# debian DIR PACKAGES: a small system, from this machine's own sources.
debian() {
	local sources
	mapfile -t sources < <(find /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources -size +0 2>/dev/null)
	mmdebstrap --quiet --variant=apt --include="ca-certificates,curl,git,openssh-client,procps,$2" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
		"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$1" "${sources[@]}"
	find "$1/dev" -mindepth 1 -delete
}

# pack NAME: turns the folder NAME into an image archive in the host.
pack() {
	tar -cf layer.tar -C "$1" .
	printf '{"os":"linux","architecture":"amd64","config":{},"rootfs":{"type":"layers","diff_ids":["sha256:%.64s"]}}' \
		"$(sha256sum <layer.tar)" >config.json
	printf '[{"Config":"config.json","Layers":["layer.tar"],"RepoTags":["localhost/%s:1"]}]' "$1" >manifest.json
	tar --remove-files -cf "host/$1.tar" manifest.json config.json layer.tar
	rm -rf "$1"
}

debian host iproute2,kmod,mount,libcap-ng0,bsdutils,linux-image-amd64,tiny-initramfs
echo '127.0.0.1 localhost' >host/etc/hosts
echo 'nameserver 127.0.0.1' >host/etc/resolv.conf

# One image has all that acq can use. The other has a shell and tar, and no agent.
debian full mount,socat,sudo
chroot full useradd --create-home --uid 1000 --shell /bin/bash agent
pack full
mkdir -p plain/{bin,etc,root,tmp}
cp "$(command -v busybox)" plain/bin/
chroot plain /bin/busybox --install -s /bin
printf 'root:x:0:0::/root:/bin/sh\nother:x:1000:1000::/home/other:/bin/sh\n' >plain/etc/passwd
printf 'root:x:0:\nother:x:1000:\n' >plain/etc/group
pack plain

for version; do
	mkdir -p "host/msb/$version"
	archive=$(npm pack --silent "@superradcompany/microsandbox-linux-x64-gnu@$version")
	tar -xzf "$archive" -C "host/msb/$version" --strip-components=1
	rm "$archive"
	for image in full plain; do
		MSB_HOME="/msb/$version/home" HOME=/root unshare --net --mount-proc="$PWD/host/proc" --pid --fork \
			chroot host "/msb/$version/bin/msb" image load --quiet -i "/$image.tar" -t "localhost/$image:1"
	done
done
rm host/full.tar host/plain.tar

cat >host/boot.sh <<'BOOT'
#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mountpoint -q /proc || mount -t proc proc /proc
mountpoint -q /dev || mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm /job
mount -t sysfs sys /sys
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
modprobe kvm-amd
tar -xf /dev/vdb -C /job
(sh /job/.inside.sh </dev/null 2>&1; echo $? >/dev/ttyS1; sleep 0.5; echo b >/proc/sysrq-trigger) | cat
BOOT
chmod +x host/boot.sh
release=$(ls host/lib/modules)
unshare --mount sh -ec 'mount --rbind /dev host/dev; chroot host mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4 "$0"' "$release"
mv host/initrd initrd
mv "host/boot/vmlinuz-$release" vmlinuz
rm -f disk
mkfs.ext4 -q -d host disk 64G >/dev/null
touch done
