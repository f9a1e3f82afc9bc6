package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// asUser runs bubblewrap as the root of a user namespace who is that user outside it. The other
// users are mapped too, so that one capability opens the granted paths as they are open to root.
func asUser(u user, args []string) *exec.Cmd {
	program, err := exec.LookPath(args[0])
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh", program}, args[1:])...)
	cmd.Err, cmd.SysProcAttr = cmp.Or(err, cmd.Err), swapping(user{}, u)
	cmd.SysProcAttr.Credential = &syscall.Credential{}
	return cmd
}

// namespaceThread never ends, since bubblewrap dies with the thread that started it.
var namespaceThread = sync.OnceValue(func() chan func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for do := range work {
			do()
		}
	}()
	return work
})

// start starts one of root's commands in a mount namespace of its own, if it needs one.
func (l *layout) start(cmd *exec.Cmd) error {
	needsOne := l.covers || len(l.lent) > 0
	if !needsOne || os.Geteuid() != 0 {
		return cmd.Start()
	}
	started := make(chan error)
	namespaceThread() <- func() { started <- l.startInNewNamespace(cmd) }
	return <-started
}

func (l *layout) startInNewNamespace(cmd *exec.Cmd) (err error) {
	home, err := os.Open("/proc/thread-self/ns/mnt")
	if err != nil {
		return err
	}
	defer home.Close()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil && !l.covers {
		return cmd.Start() // In a container, root may be unable to mount.
	} else if err != nil {
		return err
	}
	defer unix.Setns(int(home.Fd()), unix.CLONE_NEWNS)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// FUSE would keep another user from even covering its mounts. One that stays is covered, or fails the command.
	// The mounts that wouldn't show go too, since a copy of one would keep its daemon running after umount.
	for _, dir := range l.hidden {
		_ = unix.Unmount(dir, unix.MNT_DETACH)
	}
	for _, path := range l.lent {
		_ = lend(path, l.user) // Where a filesystem can't, what the command makes there is its own user's.
	}
	return cmd.Start()
}
