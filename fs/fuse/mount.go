// Package fuse serves the tree through FUSE.
//
// What will bite: a shell's redirect flushes many times and releases once, so
// only a release commits; but the kernel sends it after close has returned, so
// what comes next must wait for it (barrier.go). And programs trust a file's
// size, which an answer in progress doesn't have (attributes.go).
package fuse

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/gate/files"
)

// Mounted is a tree being served.
type Mounted struct {
	dir     string
	adapter *adapter
	done    chan struct{}
}

// Prepare makes dir ready to be mounted on: it creates it, or clears what a killed daemon left there.
func Prepare(dir string) error {
	if IsDead(dir) {
		return detach(dir)
	}
	if stat := (unix.Statfs_t{}); unix.Statfs(dir, &stat) == nil && IsOurs(stat) {
		return fmt.Errorf("dshfs is already mounted on %s; umount it first", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; mount on a folder of your own", err)
	}
	return nil
}

// IsDead reports whether dir is a mount whose daemon has gone.
func IsDead(dir string) bool {
	err := unix.Statfs(dir, &unix.Statfs_t{})
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED) // the latter if it died as it was asked
}

var allowsOthers = regexp.MustCompile(`(?m)^\s*user_allow_other\b`)

// MayAdmitOthers reports whether this user's mounts can be open to other users.
func MayAdmitOthers() bool {
	rules, _ := os.ReadFile("/etc/fuse.conf")
	return os.Geteuid() == 0 || allowsOthers.Match(rules)
}

// IsOurs reports whether a filesystem is a dshfs.
func IsOurs(stat unix.Statfs_t) bool { return stat.Namelen == nameLengthMark }

// Mount serves root at dir, to this process's user alone unless it is shared.
func Mount(dir string, root *fs.Node) (*Mounted, error) {
	m := &Mounted{dir: dir, adapter: newAdapter(root), done: make(chan struct{})}
	server, err := m.connect(fuse.MountOptions{
		FsName: "dshfs", Name: "dshfs", AllowOther: root.Shared,
		DisableXAttrs: true, DisableSplice: true,
		// The kernel would show every user the attributes that came with one user's listing.
		DisableReadDirPlus: root.Shared,

		MaxWrite:          16 << 10, // each blocked reader holds a buffer of this size
		MaxBackground:     4096,     // or releases would queue behind each other, past the barrier's patience
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO,
		Logger:            slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	})
	if err != nil && root.Shared && !MayAdmitOthers() {
		return nil, fmt.Errorf("mounting on %s for other users too: %w; this needs the line user_allow_other in /etc/fuse.conf. dshfs serve needs none", dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("mounting on %s: %w; this needs /dev/fuse and, unless you are root, fusermount3 (the fuse3 package) and a folder of your own", dir, err)
	}
	go func() {
		defer close(m.done)
		server.Serve()
	}()
	return m, nil
}

// AllowOwnUse must come before this process opens a file of the tree, which could otherwise deadlock Go's poller. A daemon
// never calls it: it opens one itself, and a process that is killed with a file of its own mount open waits for itself for ever.
func (m *Mounted) AllowOwnUse() error { return m.adapter.server.WaitMount() }

// connect mounts directly if it may, and otherwise through fusermount3. In the first way go-fuse leaves its
// descriptor for children to inherit, with which a command could serve the tree in our place.
func (m *Mounted) connect(options fuse.MountOptions) (*fuse.Server, error) {
	direct := options
	direct.DirectMountStrict = true
	syscall.ForkLock.RLock()
	server, err := fuse.NewServer(m.adapter, m.dir, &direct)
	files.KeepFromChildren()
	syscall.ForkLock.RUnlock()
	if err != nil {
		return fuse.NewServer(m.adapter, m.dir, &options)
	}
	return server, nil
}

// Done is closed once the tree has been unmounted and its last file closed.
func (m *Mounted) Done() <-chan struct{} { return m.done }

// Close unmounts the tree even if it is in use, and commits what has been closed.
func (m *Mounted) Close() error {
	pending := m.adapter.barrier.files()
	select {
	case <-m.done: // the kernel has dropped the releases that it had not sent
		for _, f := range pending {
			_ = m.adapter.commit(f)
		}
		return nil
	default:
		for _, f := range pending {
			m.adapter.barrier.wait(f.path)
		}
		return detach(m.dir)
	}
}

func detach(dir string) error {
	if syscall.Unmount(dir, syscall.MNT_DETACH) == nil {
		return nil
	}
	if out, err := exec.Command("fusermount3", "-u", "-z", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("unmounting %s: %w %s", dir, err, out)
	}
	return nil
}
