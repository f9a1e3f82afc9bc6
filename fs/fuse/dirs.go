package fuse

import (
	"path"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/fs"
)

var dotEntries = []fs.Entry{{Name: ".", IsDir: true}, {Name: "..", IsDir: true}}

func (a *adapter) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastID++
	out.Fh = a.lastID
	return fuse.OK
}

func (a *adapter) ReadDir(_ <-chan struct{}, input *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return status(a.readDir(a.inode(input.NodeId), input, out.AddDirEntry))
}

// listedTime is how long the kernel may keep what a listing said of a turn's directory.
const listedTime = 100 * time.Millisecond

// ReadDirPlus lists turns together with their attributes, which spares ls -l two requests for each.
// Other entries may go or change at any time, so the kernel is left to look them up.
func (a *adapter) ReadDirPlus(_ <-chan struct{}, input *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	dir := a.inode(input.NodeId)
	return status(a.readDir(dir, input, func(e fuse.DirEntry) bool {
		found := out.AddDirLookupEntry(e)
		if found == nil {
			return false
		}
		isTurn := holdsTurns(dir.path) && e.Name[0] != '.'
		if isTurn && a.lookUp(dir, input.Uid, e.Name, found) == nil {
			found.SetEntryTimeout(listedTime)
			found.SetAttrTimeout(listedTime)
		}
		return true
	}))
}

func holdsTurns(dir string) bool {
	matches, _ := path.Match("/agents/*/turns/", dir)
	return matches
}

// readDir passes entries to add until that has no room.
func (a *adapter) readDir(dir inode, input *fuse.ReadIn, add func(fuse.DirEntry) bool) error {
	listing, err := a.listing(dir, input)
	if err != nil {
		return err
	}
	for i := input.Offset; i < uint64(len(dotEntries)+len(listing.Entries)); i++ {
		e := entryAt(listing, int(i))
		inode := fs.Inode(fs.ChildPath(dir.path, e.Name, e.IsDir))
		if !add(fuse.DirEntry{Name: e.Name, Mode: fileType(e.IsDir), Ino: inode}) {
			break
		}
	}
	return nil
}

func entryAt(listing *fs.Listing, i int) fs.Entry {
	if i < len(dotEntries) {
		return dotEntries[i]
	}
	return listing.Entries[i-len(dotEntries)]
}

// listing returns what an open directory held when it was last read from its start.
func (a *adapter) listing(in inode, input *fuse.ReadIn) (*fs.Listing, error) {
	a.mu.Lock()
	kept := a.dirs[input.Fh]
	a.mu.Unlock()
	if kept != nil && input.Offset > 0 {
		return kept, nil
	}
	a.barrier.wait(in.path)
	listing, err := in.node.List(input.Uid)
	if err != nil {
		return nil, err
	}
	a.dropListing(input.Fh)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dirs[input.Fh] = listing
	return listing, nil
}

func (a *adapter) dropListing(handle uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if kept := a.dirs[handle]; kept != nil {
		kept.Release()
		delete(a.dirs, handle)
	}
}

func (a *adapter) ReleaseDir(input *fuse.ReleaseIn) { a.dropListing(input.Fh) }
