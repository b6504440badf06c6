#!/usr/bin/env bash
# dist.sh DIR OS/ARCH…: fills DIR with an archive for each platform, a Debian package for each Linux one, and their checksums.
# It runs in the top of the repository, after `make build`, and needs GNU tar, dpkg-deb and, for Windows, zip.
set -euo pipefail
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
version=$(bin/acq version | cut -d' ' -f2)
export CGO_ENABLED=0 SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -f "$out"/acq_* "$out/SHA256SUMS"

# package ARCH FOLDER
package() {
	local root=$work/debian-$1
	mkdir -p "$root/DEBIAN" "$root/usr/bin" "$root/usr/share/acq" "$root/usr/share/doc/acq"
	cp "$2/acq" "$root/usr/bin/"
	cp -R "$2/share/." "$root/usr/share/"
	mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
	gzip -9n "$root"/usr/share/man/man1/*
	cp -R README.md CHANGELOG.md docs "$root/usr/share/doc/acq/"
	cp LICENSE "$root/usr/share/doc/acq/copyright"
	cp packaging/apparmor "$root/usr/share/acq/"
	install packaging/postinst packaging/postrm "$root/DEBIAN/"
	cat >"$root/DEBIAN/control" <<CONTROL
Package: acq
Version: $version
Architecture: $1
Maintainer: ${MAINTAINER:-The acq maintainers}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Recommends: git, ca-certificates
Section: devel
Priority: optional
Description: keeps coding agents' sandboxes equal to a file in the repository
CONTROL
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/acq_${version}_$1.deb" >/dev/null
}

packaging/share.sh bin/acq "$work/share"
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=acq_${version}_${os}_$arch
	mkdir "$work/$name"
	GOOS=$os GOARCH=$arch go build -trimpath -ldflags '-s -w' -o "$work/$name/" ./cmd/acq
	cp -R LICENSE README.md CHANGELOG.md docs "$work/$name/"
	if [[ $os == windows ]]; then
		(cd "$work" && zip -qrX "$out/$name.zip" "$name")
	else
		cp -R "$work/share" "$work/$name/"
		tar -czf "$out/$name.tar.gz" -C "$work" --sort=name --owner=0 --group=0 --mtime="@$SOURCE_DATE_EPOCH" "$name"
	fi
	[[ $os != linux ]] || package "$arch" "$work/$name"
done
cd "$out"
sha256sum acq_* >SHA256SUMS
