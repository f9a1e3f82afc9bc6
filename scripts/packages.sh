#!/usr/bin/env bash
# Installs the system packages that are missing for each purpose given: run, build, test or lint.
set -euo pipefail
PATH=$PATH:/sbin:/usr/sbin

missing=() needs_linux=false linux=${XDG_CACHE_HOME:-$HOME/.cache}/dshfs/linux
want() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }
library() { grep -q "$1" <(ldconfig -p); }

for purpose; do
	case $purpose in
	run)
		want fuse3 command -v fusermount3
		want bubblewrap command -v bwrap
		want libffi8 library libffi.so.8
		want libgomp1 library libgomp.so.1
		;;
	build) # the engine from source, and a model from safetensors
		for program in cmake g++ git npm; do want $program command -v $program; done
		want python3-venv python3 -c 'import ensurepip'
		;;
	test)
		want busybox command -v busybox
		want nodejs command -v node
		want curl command -v curl
		want procps command -v pgrep
		want jq command -v jq
		want prometheus command -v promtool
		want diod command -v diodcat
		want iproute2 command -v ip
		want qemu-system-x86 command -v qemu-system-x86_64
		[[ -e $linux/vmlinuz ]] || needs_linux=true
		;;
	lint) want shellcheck command -v shellcheck ;;
	esac
done

((${#missing[@]})) || $needs_linux || exit 0
if ! command -v apt-get >/dev/null; then
	echo "install your system's packages for: ${missing[*]}; the tests also need a kernel with v9fs as $linux/vmlinuz, and its modules in $linux/lib/modules" >&2
	exit 1
fi
as_root=()
((EUID == 0)) || as_root=(sudo)
echo "installing ${missing[*]:-a kernel for the tests}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null

# Debian's kernel is only unpacked, for qemu: installing it would change how this machine boots.
if $needs_linux; then
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"
	apt-get download -qq "$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" {print $2; exit}')"
	dpkg-deb -x ./*.deb .
	mkdir -p "$linux"
	[[ -d lib/modules ]] || cd usr
	find lib/modules -regextype egrep -regex '.*/(9p.*|netfs|fscache|e1000|virtio(_ring|_pci.*)?)\.ko.*' -exec cp --parents -t "$linux" {} +
	cp "$scratch"/boot/vmlinuz-* "$linux/vmlinuz"
fi
