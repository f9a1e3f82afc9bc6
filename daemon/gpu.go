package daemon

import "github.com/dshfs/dshfs/fs"

func (d *Daemon) gpus() fs.GPUs { return nil }
