// Package fs is the tree, knowing nothing of how it is served. A transport looks
// nodes up, opens them, and passes reads and writes to the handles. Errors carry
// a fault.Kind, which the transport turns into its errno (transport.go).
//
// Each kind of directory is a table of names and handlers: tree.go has the root's, and agents.go an agent's.
package fs

import (
	"context"
	"io/fs"
	"time"

	"github.com/dshfs/dshfs/fault"
)

// Node is a file or a directory.
type Node struct {
	Mode     fs.FileMode
	Owner    *uint32 // nil for the daemon's user
	Fixed    bool    // It never goes or changes, so a transport may cache it.
	Lasting  bool    // A transport may cache its name, since each use finds out whether it has gone.
	Shared   bool    // It is a root that admits other users too.
	Unlisted bool    // It never ends, so it would hang grep -r.
	Local    bool    // What is written to it changes nothing outside its directory.

	unlimited bool // It can be opened even by a user who has too much open.

	list   func(user uint32) ([]Entry, error)
	hold   func(user uint32, bytes int64) (release func(), err error) // counts a listing
	child  func(user uint32, name string) (*Node, error)
	remove func(user uint32) error

	stat func(user uint32) (Stat, error)
	open func(Access) (Handle, error)
}

// Stat is what is known of a node without waiting, and without making its text.
type Stat struct {
	Size     int64
	Modified time.Time
}

func constantStat(s Stat) func(uint32) (Stat, error) {
	return func(uint32) (Stat, error) { return s, nil }
}

// A Listing is a directory's entries as they were at one time.
type Listing struct {
	Entries []Entry
	// Release says that the listing is no longer kept. It may be called more than once.
	Release func()
}

// Entry is a name in a directory.
type Entry struct {
	Name  string
	IsDir bool
}

// Access is who opens a file, and for what.
type Access struct {
	User  uint32
	Write bool
}

// OpenEnded is the size of a file whose end is not known yet, or is an error. Its
// true size so far would make some programs stop reading there.
const OpenEnded = 1 << 20

// Handle is an open file. Its methods may be called at the same time.
type Handle interface {
	// Read returns 0 at the end. Unless wait is set it gives fault.NotReady in place of blocking.
	Read(ctx context.Context, p []byte, offset int64, wait bool) (int, error)
	// Write appends, whatever the file's offset.
	Write(p []byte) error
	// Pending reports whether Commit has anything to do.
	Pending() bool
	// Check returns what Commit would refuse if nothing more were written.
	Check() error
	// Commit acts on what was written. A transport calls it for fsync and at the last close.
	Commit() error
	// Abandon drops what was written, for a transport that knows that its writer was killed.
	Abandon()
}

var errAbandoned = fault.New(fault.Cancelled,
	"the writer was killed before it closed the file, so what it had written was dropped")

var errNotFound = fault.New(fault.NotFound, "no such file")

// Lookup returns a directory's child.
func (n *Node) Lookup(user uint32, name string) (*Node, error) {
	if n.child == nil {
		return nil, errNotFound
	}
	return n.child(user, name)
}

// List returns a directory's entries.
func (n *Node) List(user uint32) (*Listing, error) {
	entries, err := n.list(user)
	if err != nil {
		return nil, err
	}
	if n.hold == nil {
		return &Listing{entries, func() {}}, nil
	}
	const entryBytes = 32
	var bytes int64
	for _, e := range entries {
		bytes += entryBytes + int64(len(e.Name))
	}
	release, err := n.hold(user, bytes)
	if err != nil {
		return nil, err
	}
	return &Listing{entries, release}, nil
}

// Removable reports whether Remove can succeed.
func (n *Node) Removable() bool { return n.remove != nil }

// Remove deletes a directory that stands for an agent.
func (n *Node) Remove(user uint32) error {
	if !n.Removable() {
		return fault.New(fault.Denied, "only an agent's directory can be removed")
	}
	return n.remove(user)
}

// Stat returns a node's size and time, in a tree that has been served since start.
func (n *Node) Stat(user uint32, start time.Time) (Stat, error) {
	var s Stat
	var err error
	if n.stat != nil {
		s, err = n.stat(user)
	}
	switch {
	case !s.Modified.IsZero():
	case n.Mode&0o200 != 0:
		s.Modified = start // Otherwise an editor would think that another had written it.
	default:
		s.Modified = time.Now() // It is made afresh for each reader.
	}
	return s, err
}

// Open opens a file.
func (n *Node) Open(access Access) (Handle, error) {
	if access.Write && n.Mode&0o200 == 0 {
		return nil, fault.New(fault.NotYours, "the file is read-only")
	}
	return n.open(access)
}
