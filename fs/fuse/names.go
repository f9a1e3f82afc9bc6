package fuse

import (
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/fs"
)

// nameLengthMark is the longest name that statfs reports, by which a mount of ours is known.
const nameLengthMark = 213

// adapter uses go-fuse's raw interface, which alone tells a direct read from one for the page cache.
type adapter struct {
	fuse.RawFileSystem
	owner   fuse.Owner
	mounted time.Time
	barrier barrier
	server  *fuse.Server

	mu        sync.Mutex
	lastID    uint64
	newInodes int // since some were last shed
	byID      map[uint64]*inode
	byPath    map[string]*inode
	files     map[uint64]*openFile
	dirs      map[uint64]*fs.Listing
}

// An inode is a path that the kernel knows, with what was last found there.
type inode struct {
	id, lookups uint64
	path        string // a directory's ends in a slash
	node        *fs.Node
}

func newAdapter(root *fs.Node) *adapter {
	return &adapter{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		owner:         fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
		barrier:       barrier{closing: map[*openFile]*closing{}},
		mounted:       time.Now(),
		lastID:        fuse.FUSE_ROOT_ID,
		byID:          map[uint64]*inode{fuse.FUSE_ROOT_ID: {id: fuse.FUSE_ROOT_ID, path: "/", node: root}},
		byPath:        map[string]*inode{},
		files:         map[uint64]*openFile{},
		dirs:          map[uint64]*fs.Listing{},
	}
}

func (a *adapter) inode(id uint64) inode {
	a.mu.Lock()
	defer a.mu.Unlock()
	return *a.byID[id]
}

func status(err error) fuse.Status { return fuse.Status(fs.Errno(err)) }

func (a *adapter) Lookup(_ <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	parent := a.inode(header.NodeId)
	a.barrier.wait(parent.path)
	return status(a.lookUp(parent, header.Uid, name, out))
}

// lookUp gives the kernel an inode, which it holds until Forget.
func (a *adapter) lookUp(parent inode, user uint32, name string, out *fuse.EntryOut) error {
	node, err := parent.node.Lookup(user, name)
	if err != nil {
		return err
	}
	path := fs.ChildPath(parent.path, name, node.Mode.IsDir())
	if err := a.attributes(path, node, user, &out.Attr); err != nil {
		return err
	}
	out.SetEntryTimeout(nameTime(node))

	a.mu.Lock()
	defer a.mu.Unlock()
	in := a.byPath[path]
	if in == nil {
		a.lastID++
		in = &inode{id: a.lastID, path: path}
		a.byID[in.id] = in
		a.byPath[path] = in
		a.shedSoon()
	}
	in.node = node
	in.lookups++
	out.NodeId = in.id
	return nil
}

// nameTime returns how long the kernel may go on using a name without looking it up.
func nameTime(node *fs.Node) time.Duration {
	if node.Lasting {
		return time.Second
	}
	return cacheTime(node)
}

func cacheTime(node *fs.Node) time.Duration {
	if node.Fixed {
		return time.Hour
	}
	return 0
}

func (a *adapter) Forget(id, lookups uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	in := a.byID[id]
	if in == nil || id == fuse.FUSE_ROOT_ID {
		return
	}
	in.lookups -= lookups
	if in.lookups > 0 {
		return
	}
	delete(a.byID, id)
	if a.byPath[in.path] == in {
		delete(a.byPath, in.path)
	}
}

func (a *adapter) Rmdir(_ <-chan struct{}, header *fuse.InHeader, name string) fuse.Status {
	parent := a.inode(header.NodeId)
	node, err := parent.node.Lookup(header.Uid, name)
	if err != nil {
		return status(err)
	}
	if err := node.Remove(header.Uid); err != nil {
		return status(err)
	}
	// The kernel holds that inode dead, so the name's next owner needs another.
	removed := fs.ChildPath(parent.path, name, true)
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.byPath, func(path string, _ *inode) bool { return strings.HasPrefix(path, removed) })
	return fuse.OK
}

func (a *adapter) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: 4096, NameLen: nameLengthMark}
	return fuse.OK
}

func (*adapter) Unlink(<-chan struct{}, *fuse.InHeader, string) fuse.Status { return fuse.EPERM }

func (*adapter) Rename(<-chan struct{}, *fuse.RenameIn, string, string) fuse.Status {
	return fuse.EPERM
}

func (*adapter) Mkdir(<-chan struct{}, *fuse.MkdirIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (*adapter) Create(<-chan struct{}, *fuse.CreateIn, string, *fuse.CreateOut) fuse.Status {
	return fuse.EPERM
}
