package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/alecthomas/kong"

	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/fuse"
	"github.com/dshfs/dshfs/gate/files"
)

// mountTree is a variable so that tests can put 9P between the tree and its mount.
var mountTree = fuse.Mount

// mountPoint is what mount and attach share.
type mountPoint struct {
	Dir        string `arg:"" type:"path" help:"Made if it is missing."`
	Foreground bool   `short:"f" help:"Stay in front, and log to standard error."`
}

func (m *mountPoint) prepare(needed ...string) error {
	if err := m.refuseToHide(needed...); err != nil {
		return err
	}
	return fuse.Prepare(m.Dir)
}

func (m *mountPoint) refuseToHide(needed ...string) error {
	for _, path := range needed {
		if files.WithinAny(path, []string{m.Dir}) {
			return fmt.Errorf("a mount on %s would hide %s from dshfs itself; mount on an empty folder", m.Dir, path)
		}
	}
	return nil
}

// show serves root until it is unmounted or ctx ends.
func (m *mountPoint) show(ctx context.Context, root *fs.Node) error {
	mounted, err := mountTree(m.Dir, root)
	if err != nil {
		return err
	}
	slog.Info("mounted", "dir", m.Dir)
	tellParent(nil)
	select {
	case <-mounted.Done():
	case <-ctx.Done():
	}
	return mounted.Close()
}

type mountCommand struct {
	mountPoint
	daemonFlags
}

func (c *mountCommand) Run(ctx context.Context, line *kong.Context) error {
	needed := []string{c.State}
	for _, address := range c.Listen {
		needed = append(needed, address.Path)
	}
	if err := c.prepare(needed...); err != nil {
		return err
	}
	config, err := c.config(ctx)
	if err != nil {
		return err
	}
	if err := c.refuseToHide(config.Engine.Model, config.Engine.Library); err != nil {
		return err
	}
	if !c.Foreground {
		return background(ctx, c.State, "dshfs.log", line.Args, "--model="+config.Engine.Model)
	}
	config.OwnPaths = append(config.OwnPaths, c.Dir)
	return c.serve(config, func(root *fs.Node) error { return c.show(ctx, root) })
}
