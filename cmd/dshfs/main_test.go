package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/enginetest"
	"github.com/dshfs/dshfs/gate/sandbox"
)

// TestMain lets the test binary be dshfs, so that the race detector watches the daemon too.
func TestMain(m *testing.M) {
	sandbox.ListenIfChild()
	switch filepath.Base(os.Args[0]) {
	case "dshfs", engine.ChildName:
		if os.Getenv("TRANSPORT") == "attach" {
			mountTree = mountThroughNineP
		}
		main()
	case "9fans":
		if err := nineFans(os.Args[1], os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
	default:
		os.Exit(m.Run())
	}
}

// TestScripts runs each script in an empty folder, after lib.bash, on a real mount and a real engine.
func TestScripts(t *testing.T) { runScripts(t, "*.sh", "fuse", "local") }

// TestAttached runs the same scripts through 9P, but for any with a line that begins "# FUSE only".
func TestAttached(t *testing.T) { runScripts(t, "*.sh", "attach", "local") }

// TestOnAServer runs them with a server in place of the engine, but for any with a line that begins "# Local only".
func TestOnAServer(t *testing.T) { runScripts(t, "*.sh", "fuse", "server") }

// TestActing runs the scripts in which a scripted model calls, over FUSE and through 9P.
func TestActing(t *testing.T) {
	for _, transport := range []string{"fuse", "attach"} {
		t.Run(transport, func(t *testing.T) { runScripts(t, "acting/*.sh", transport, "server") })
	}
}

// TestRemote runs the scripts that have listeners and clients of their own.
func TestRemote(t *testing.T) { runScripts(t, "remote/*.sh", "fuse", "local") }

func runScripts(t *testing.T, pattern, transport, model string) {
	self, _ := os.Executable()
	cache, _ := os.UserCacheDir()
	testdata, _ := filepath.Abs("testdata")
	scripts, _ := filepath.Glob(testdata + "/" + pattern)
	bin := t.TempDir()
	if err := errors.Join(os.Symlink(self, bin+"/dshfs"), os.Symlink(self, bin+"/9fans")); err != nil || len(scripts) == 0 {
		t.Fatal(scripts, err)
	}
	reasoning := enginetest.Tiny("llama")
	reasoning.Reasons = true
	env := append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH")+":/usr/sbin:"+cache+"/dshfs/bin", "BASH_ENV=", "LC_ALL=C.UTF-8", "GORACE=atexit_sleep_ms=0",
		"TRANSPORT="+transport, "MODEL="+model, "TESTDATA="+testdata, "DSHFS_ENGINE="+enginetest.Library(t), "REAL_MODEL="+enginetest.Real(t),
		"DSHFS_MODEL="+enginetest.Random(t, enginetest.Tiny("llama")),
		"REASONING_MODEL="+enginetest.Random(t, reasoning),
		"HYBRID_MODEL="+enginetest.Random(t, enginetest.Tiny("lfm2")), "SLIDING_MODEL="+enginetest.Random(t, enginetest.Tiny("gemma3")))

	for _, script := range scripts {
		text, _ := os.ReadFile(script)
		marked := func(mark string) bool { return strings.Contains("\n"+string(text), "\n# "+mark) }
		if transport != "fuse" && marked("FUSE only") || model != "local" && marked("Local only") {
			continue
		}
		t.Run(strings.TrimSuffix(filepath.Base(script), ".sh"), func(t *testing.T) {
			if marked("Root only") && os.Geteuid() != 0 && os.Getenv("CI") == "" {
				t.Skip("only root can act as other users")
			}
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "bash", "-c", `source "$TESTDATA/lib.bash" && source "$0"`, script)
			cmd.Dir, cmd.WaitDelay = t.TempDir(), 10*time.Second
			cmd.Env, cmd.Cancel = append(slices.Clip(env), "XDG_STATE_HOME="+cmd.Dir, "XDG_CONFIG_HOME="+cmd.Dir+"/config"), func() error { return cmd.Process.Signal(os.Interrupt) }
			output, err := cmd.CombinedOutput()
			logs, _ := filepath.Glob(cmd.Dir + "/dshfs/*.log")
			var logged []byte
			for _, file := range logs {
				text, _ := os.ReadFile(file)
				logged = append(logged, text...)
			}
			if strings.Contains(string(logged), "DATA RACE") || strings.Contains(string(logged), "panic") {
				err = errors.Join(err, errors.New("the daemon has a bug"))
			}
			if err != nil {
				t.Fatalf("%v\n%s\nthe daemon's log:\n%s", err, output, logged)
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
