package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/enginetest"
)

// TestMain lets the test binary be dshfs, so that the race detector watches the daemon too.
func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); name == "dshfs" || name == engine.ChildName {
		main()
		return
	}
	os.Exit(m.Run())
}

// TestScripts runs each script in testdata in an empty folder, after lib.bash, on a real mount and a real engine.
func TestScripts(t *testing.T) {
	self, _ := os.Executable()
	testdata, _ := filepath.Abs("testdata")
	scripts, _ := filepath.Glob(testdata + "/*.sh")
	bin := t.TempDir()
	if err := os.Symlink(self, bin+"/dshfs"); err != nil || len(scripts) == 0 {
		t.Fatal(scripts, err)
	}
	reasoning := enginetest.Tiny("llama")
	reasoning.Reasons = true
	env := append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "BASH_ENV=", "LC_ALL=C.UTF-8", "GORACE=atexit_sleep_ms=0",
		"TESTDATA="+testdata, "DSHFS_ENGINE="+enginetest.Library(t), "REAL_MODEL="+enginetest.Real(t),
		"DSHFS_MODEL="+enginetest.Random(t, enginetest.Tiny("llama")),
		"REASONING_MODEL="+enginetest.Random(t, reasoning),
		"HYBRID_MODEL="+enginetest.Random(t, enginetest.Tiny("lfm2")), "SLIDING_MODEL="+enginetest.Random(t, enginetest.Tiny("gemma3")))

	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".sh"), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "bash", "-c", `source "$TESTDATA/lib.bash" && source "$0"`, script)
			cmd.Dir, cmd.WaitDelay = t.TempDir(), 10*time.Second
			cmd.Env, cmd.Cancel = append(slices.Clip(env), "XDG_STATE_HOME="+cmd.Dir), func() error { return cmd.Process.Signal(os.Interrupt) }
			output, err := cmd.CombinedOutput()
			log, _ := os.ReadFile(cmd.Dir + "/dshfs/dshfs.log")
			if strings.Contains(string(log), "DATA RACE") || strings.Contains(string(log), "panic") {
				err = errors.Join(err, errors.New("the daemon has a bug"))
			}
			if err != nil {
				t.Fatalf("%v\n%s\nthe daemon's log:\n%s", err, output, log)
			}
		})
	}
}

func TestMountHelperArguments(t *testing.T) {
	for given, want := range map[string]string{
		"dshfs /dsh -o rw": "mount /dsh",
		"dshfs /dsh -n -o rw,nofail,x-systemd.automount,model=hf:a/b,state=/s -t dshfs": "mount /dsh --model=hf:a/b --state=/s",
		"dshfs /dsh -fv": "",
	} {
		if got, err := fromMountHelper(strings.Fields(given)); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v", given, got, err)
		}
	}
	if _, err := fromMountHelper([]string{"/dev/sdb1", "/mnt"}); err == nil {
		t.Error("another source was taken")
	}
}
