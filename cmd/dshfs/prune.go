package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fs/fuse"
)

// pruneAudit deletes the records that a copy has, once it has seen that the copy is the audit's start, line for line.
func pruneAudit(ctx context.Context, live *os.File, copyPath string) error {
	if _, err := os.Stat(filepath.Join(filepath.Dir(live.Name()), "sys")); err != nil {
		return fmt.Errorf("%s is not a mount's own audit; name the mount", live.Name())
	}
	kept, err := os.Open(copyPath)
	if err != nil {
		return err
	}
	defer kept.Close()
	var disk unix.Statfs_t
	if _ = unix.Fstatfs(int(kept.Fd()), &disk); fuse.IsOurs(disk) || disk.Type == unix.V9FS_MAGIC {
		return errors.New("that may be the audit itself; name a copy on a disk")
	}
	var last audit.Entry
	lines, records := bufio.NewReaderSize(live, 64<<10), 0
	if err := eachLine(ctx, kept, false, nil, func(line string) (err error) {
		stored, _ := lines.ReadString('\n')
		if last, err = audit.Parse(line); err == nil && last.Line+"\n" != stored {
			err = errors.New("it is not the audit's next record, so nothing is pruned; copy it with no filter but --before")
		}
		records++
		return err
	}); err != nil {
		return fmt.Errorf("%s: %w", copyPath, err)
	}
	if records > 0 {
		if err := kept.Sync(); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(filepath.Dir(live.Name()), "ctl"), []byte("prune "+last.Fields["CHAIN"]+"\n"), 0); err != nil {
			return fmt.Errorf("%w; the mount's error file has the cause", err)
		}
	}
	fmt.Println(records, "records pruned")
	return nil
}
