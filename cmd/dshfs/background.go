package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// A daemon in the background tells its parent how its start went on descriptor 3.
const readyVariable, readyWord = "DSHFS_TELL_PARENT", "ready"

// background runs dshfs again, detached and logging to the state folder, and returns once it is ready.
func background(ctx context.Context, state string, args ...string) error {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return fmt.Errorf("can't make the state folder: %w; name another with --state", err)
	}
	log, err := os.OpenFile(filepath.Join(state, "dshfs.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("can't write the state folder: %w; name another with --state", err)
	}
	defer log.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{"dshfs"}, args...), Env: append(os.Environ(), readyVariable+"=1"),
		Stderr: log, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	switch word, _ := io.ReadAll(ours); string(word) {
	case readyWord:
		return ctx.Err()
	case "":
		return fmt.Errorf("the daemon died as it started (%w); see %s", cmd.Wait(), log.Name())
	default:
		return errors.New(string(word))
	}
}

// readiness returns a function that tells the parent, if there is one, the first thing that it is given.
func readiness() func(error) {
	if os.Getenv(readyVariable) == "" {
		return func(error) {}
	}
	syscall.CloseOnExec(3)
	parent := os.NewFile(3, "parent")
	var once sync.Once
	return func(err error) {
		once.Do(func() {
			word := readyWord
			if err != nil {
				word = err.Error()
			}
			_, _ = parent.WriteString(word)
			_ = parent.Close()
		})
	}
}
