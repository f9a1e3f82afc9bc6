#!/usr/bin/env bash
# Installs the system packages that are missing for each purpose given: run, build, test or lint.
set -euo pipefail
PATH=$PATH:/sbin:/usr/sbin

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dshfs
missing=() to_unpack=() linux=$cache/linux
want() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }
library() { grep -q "$1" <(ldconfig -p); }

for purpose; do
	case $purpose in
	run)
		want fuse3 command -v fusermount3
		want bubblewrap command -v bwrap
		want git command -v git
		want python3 command -v python3
		want libffi8 library libffi.so.8
		want libgomp1 library libgomp.so.1
		;;
	build) # the engine from source, and a model from safetensors
		for program in cmake g++ npm; do want $program command -v $program; done
		want python3-venv python3 -c 'import ensurepip'
		;;
	test)
		want busybox command -v busybox
		want nodejs command -v node
		want curl command -v curl
		want procps command -v pgrep
		want tmux command -v tmux
		want man-db command -v man
		want jq command -v jq
		want diod command -v diodcat
		want iproute2 command -v ip
		want qemu-system-x86 command -v qemu-system-x86_64
		[[ -e $linux/vmlinuz ]] || to_unpack+=(kernel)
		PATH=$PATH:$cache/bin command -v promtool >/dev/null || to_unpack+=(promtool)
		;;
	lint) want shellcheck command -v shellcheck ;;
	esac
done

((${#missing[@]} + ${#to_unpack[@]})) || exit 0
if ! command -v apt-get >/dev/null; then
	echo "install your system's packages for: ${missing[*]}; the tests also need promtool, and a kernel with v9fs as $linux/vmlinuz, and its modules in $linux/lib/modules" >&2
	exit 1
fi
as_root=()
((EUID == 0)) || as_root=(sudo)
echo "installing ${missing[*]} ${to_unpack[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null

# These are only unpacked: installing them would change how this machine boots, and start a server.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unpack() { apt-get download -qq "$1" && dpkg-deb -x ./"$1"_*.deb .; }

if [[ ${to_unpack[*]} == *promtool* ]]; then
	unpack promtool 2>/dev/null || unpack prometheus # which had it before Debian 13
	install -D -t "$cache/bin" usr/bin/promtool
fi
if [[ ${to_unpack[*]} == *kernel* ]]; then
	unpack "$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" {print $2; exit}')"
	mkdir -p "$linux"
	[[ -d lib/modules ]] || cd usr
	find lib/modules -regextype egrep -regex '.*/(9p.*|netfs|fscache|e1000|virtio(_ring|_pci.*)?)\.ko.*' -exec cp --parents -t "$linux" {} +
	cp "$scratch"/boot/vmlinuz-* "$linux/vmlinuz"
fi
