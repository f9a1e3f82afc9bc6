package fuse

import (
	"path"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// mostInodes bounds the daemon's memory under a grep of very many turns. The kernel would forget them only when it ran short itself.
const mostInodes = 64 << 10

func (a *adapter) Init(server *fuse.Server) { a.server = server }

// shedSoon follows a new inode, with the lock held.
func (a *adapter) shedSoon() {
	if a.newInodes++; a.newInodes < mostInodes/2 || len(a.byID) < mostInodes {
		return
	}
	type entry struct {
		parent uint64
		name   string
	}
	var old []entry
	for _, in := range a.byID {
		dir, name := path.Split(strings.TrimSuffix(in.path, "/"))
		if parent := a.byPath[dir]; parent != nil && holdsTurns(dir) && in.id+mostInodes/4 < a.lastID {
			old = append(old, entry{parent.id, name})
		}
	}
	a.newInodes = 0
	go func() { // since the kernel holds the parent's lock while it waits for this lookup
		for _, e := range old {
			a.server.EntryNotify(e.parent, e.name)
		}
	}()
}
