// Package sandbox runs commands in bubblewrap.
//
// What will bite: no limit of processes holds for the host's root, so root's commands run as another
// user (root.go, owner.go). And a user has no cgroup to bound a tree of processes, so one is watched (watch.go).
package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/gate/files"
)

// system is what programs need to start, and nothing that tells of the machine.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime",
	"/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
}

var environment = []string{
	"PATH=/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "HOME=/tmp", "LANG=C.UTF-8", "TERM=dumb",
	"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*", // owners look different inside
}

// A layout is bubblewrap's command line, with the files that it refers to.
type layout struct {
	args   []string
	files  []*os.File
	hidden []string
	covers bool // Some of hidden would otherwise show.

	// These are for root's commands.
	user user
	lent []string
}

func (l *layout) add(args ...string) { l.args = append(l.args, args...) }

// pass hands a file to the sandbox, and returns its number there.
func (l *layout) pass(f *os.File) string {
	l.files = append(l.files, f)
	return fmt.Sprint(2 + len(l.files))
}

func (l *layout) close() {
	for _, f := range l.files {
		_ = f.Close()
	}
}

// bind shows a path by its descriptor, so that no link can be swapped in for it.
func (l *layout) bind(path string, readOnly bool) error {
	file, err := files.Open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	flag := "--bind-fd"
	if readOnly {
		flag = "--ro-bind-fd"
	}
	l.add(flag, l.pass(file), path)
	return nil
}

func (l *layout) show(c *Command, hidden []string) error {
	l.hidden = hidden
	l.chooseUser(c)
	size := fmt.Sprint(c.Memory)
	for _, path := range system {
		l.add("--ro-bind-try", path, path)
	}
	l.add("--size", size, "--tmpfs", "/tmp")

	// A folder on the way to a hidden one becomes a mount point, or it could be renamed and another put in its place.
	paths := slices.Clone(c.Paths)
	for _, path := range hidden {
		for dir := filepath.Dir(path); !c.ReadOnly && dir != "/" && files.WithinAny(dir, c.Paths); dir = filepath.Dir(dir) {
			_ = os.MkdirAll(dir, 0o700)
			paths = append(paths, dir)
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if err := l.bind(path, c.ReadOnly); err != nil {
			return err
		}
	}
	l.hide(hidden, slices.Concat(system, paths), !c.ReadOnly)
	l.add("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--size", size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev")
	l.add("--remount-ro", "/", "--chdir", c.dir())
	return l.filter()
}

// hide covers what would show of some paths. One that is missing is covered too, if it could be made.
func (l *layout) hide(hidden, shown []string, writable bool) {
	for _, path := range hidden {
		if !files.WithinAny(path, shown) {
			continue
		}
		l.covers = true
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			l.add("--ro-bind", os.DevNull, path)
		} else if err == nil || writable && os.MkdirAll(path, 0o700) == nil {
			l.add("--tmpfs", path, "--remount-ro", path)
		}
	}
}

func (c *Command) dir() string {
	i := slices.IndexFunc(c.Paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	})
	if i < 0 {
		return "/tmp"
	}
	return c.Paths[i]
}

var isolation = []string{"--die-with-parent", "--new-session", "--unshare-pid", "--cap-drop", "ALL"}

func (l *layout) command() *exec.Cmd {
	args := slices.Concat([]string{"bwrap"}, isolation, []string{"--unshare-ipc", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1"})
	cmd := exec.Command(args[0], slices.Concat(args[1:], []string{"--unshare-user", "--disable-userns"}, l.args)...)
	if os.Geteuid() == 0 {
		cmd = asUser(l.user, slices.Concat(args, []string{"--cap-add", "CAP_DAC_OVERRIDE"}, l.args))
	}
	cmd.Dir, cmd.ExtraFiles = "/", l.files
	return reaped(cmd)
}

// Server returns the command for a program that the daemon's user trusts. It sees the
// machine as that user does, but for the hidden paths, and its children end with it.
func (s *Sandbox) Server(argv []string) *exec.Cmd {
	l := &layout{args: slices.Concat(isolation, []string{"--dev-bind", "/", "/", "--proc", "/proc"})}
	if l.hide(s.hidden(), []string{"/"}, true); os.Geteuid() == 0 {
		l.add("--cap-add", "CAP_DAC_OVERRIDE")
	}
	return reaped(exec.Command("bwrap", slices.Concat(l.args, []string{"--"}, argv)...))
}
