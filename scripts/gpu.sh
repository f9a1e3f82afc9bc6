#!/usr/bin/env bash
# Checks dshfs on a GPU machine that has nvcc and CMake, but no Go and no network.
# Usage: gpu.sh pack, where there is Go; then there, gpu.sh [build] [test] [bench]
set -euo pipefail
cd "$(dirname "$0")/.."
archive=$PWD/bin/gpu-kit.tar.xz kit=${TMPDIR:-/tmp}/dshfs-gpu-kit

pack() {
	local stage
	stage=$(mktemp -d)
	export CGO_ENABLED=0
	go build -ldflags=-s -o "$stage/bin/" ./cmd/dshfs ./bench
	go test -ldflags=-s -c -o "$stage/bin/" ./engine ./engine/kernels ./sched
	bin/dshfs setup --build >/dev/null
	tar -c -C "${XDG_CACHE_HOME:-$HOME/.cache}" --exclude-vcs --exclude={docs,media,benches,tests,examples,models/templates,'ggml-vocab-[!l]*'} dshfs/source | tar -x -C "$stage"
	tar -c -C "$stage" . | xz -T0 -2 >"$archive"
	rm -r "$stage"
	ls -lh "$archive"
}

unpack() {
	[[ -d $kit ]] || { mkdir "$kit" && tar -x -C "$kit" -f "$archive"; }
	export XDG_CACHE_HOME=$kit
	cd "$kit"
}

for step; do
	case $step in
	pack) pack ;;
	build) unpack && bin/dshfs setup --build --backend cuda ;;
	test)
		unpack
		bin/kernels.test
		bin/engine.test -test.v -test.skip RealModel
		bin/sched.test -test.v -test.run Real
		;;
	bench) unpack && bin/bench --random-like dshfs/source/*/llama.cpp/models/ggml-vocab-llama-bpe.gguf --agents 128 swarm ;;
	esac
done
