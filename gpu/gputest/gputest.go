// Package gputest gives tests NVIDIA's headers, and a stand-in for its driver that is built against them.
package gputest

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/engine/install"
)

const release = "12.9.79"

// FirstGPU is the UUID of one of the stand-in's.
const FirstGPU = "GPU-00000000-0000-0000-0000-0000000000ff"

//go:embed testdata/driver.c
var driver string

// Real reports whether the tests are on a real GPU, as make gpu-check has them.
func Real() bool { return os.Getenv("DSHFS_TEST_GPU") != "" }

func run(t testing.TB, input string, argv ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
}

// Compile runs gcc on a source that may include cuda.h and nvml.h, which it gets into the cache folder if need be.
func Compile(t testing.TB, source string, flags ...string) {
	t.Helper()
	installer, err := install.New(os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(installer.Dir, "nvidia-headers", release)
	if _, err := os.Stat(dir); err != nil {
		env := t.TempDir()
		run(t, "", "python3", "-m", "venv", env)
		run(t, "", env+"/bin/pip", "install", "--only-binary=:all:", "--no-deps", "--upgrade", "--target", dir+".partial", "nvidia-cuda-runtime-cu12=="+release, "nvidia-nvml-dev-cu12=="+release)
		if err := os.Rename(dir+".partial", dir); err != nil {
			t.Fatal(err)
		}
	}
	run(t, source, append([]string{"gcc", "-Wall", "-Werror", "-I" + dir + "/nvidia/cuda_runtime/include", "-I" + dir + "/nvidia/nvml_dev/include", "-x", "c", "-"}, flags...)...)
}

// Books are what a process holds of the stand-in.
type Books struct{ Streams, Pools, Events, PoolBytes, PinnedBytes int64 }

// StandIn has the processes that the test starts from now on load the stand-in as their CUDA driver
// and NVML. It returns a reader of the last one's books. testdata/driver.c has the flags and faults.
func StandIn(t testing.TB, flags ...string) (books func() Books) {
	t.Helper()
	dir := t.TempDir()
	Compile(t, driver, append(flags, "-O1", "-shared", "-fPIC", "-o", dir+"/libcuda.so.1")...)
	if err := errors.Join(os.Symlink("libcuda.so.1", dir+"/libnvidia-ml.so.1"), os.WriteFile(dir+"/books", make([]byte, binary.Size(Books{})), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	t.Setenv("STANDIN_BOOKS", dir+"/books")
	return func() (b Books) {
		data, err := os.ReadFile(dir + "/books")
		if err = errors.Join(err, binary.Read(bytes.NewReader(data), binary.NativeEndian, &b)); err != nil {
			t.Fatal(err)
		}
		return b
	}
}
