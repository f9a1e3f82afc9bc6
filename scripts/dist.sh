#!/usr/bin/env bash
# Packs what make build has made as a tarball and a .deb, in bin/dist or the folder given.
set -euo pipefail
out=$(realpath -m "${1:-$(dirname "$0")/../bin/dist}")
cd "$(dirname "$0")/.."
version=$(bin/dshfs --version | sed -E 's/^v//; s/\(devel\)/0.0.0-devel/') architecture=$(go env GOARCH)
name=dshfs-$version-linux-$architecture stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

tar -czf "$out/$name.tar.gz" --owner 0 --group 0 --transform "s|^|$name/|" \
	bin/dshfs bin/man scripts/install.sh packaging/*.* README.md CHANGELOG.md docs examples

DESTDIR=$stage scripts/install.sh /usr files
install -D -t "$stage/DEBIAN" packaging/debian/p*
libc=$(grep -aoP 'GLIBC_\K2\.\d+' bin/dshfs | sort -V | tail -n1 || true)
sed "s/@VERSION@/${version//-/\~}/; s/@ARCHITECTURE@/$architecture/; s/@LIBC@/${libc:-2.31}/" packaging/debian/control >"$stage/DEBIAN/control"
chmod 755 "$stage" "$stage/DEBIAN"
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$out" >/dev/null
ls "$out"/*"${version%%-*}"*
