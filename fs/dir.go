package fs

import "io/fs"

// A table has the entries of a kind of directory, and makes each from what the directory is about.
type table[Subject any] []row[Subject]

type row[Subject any] struct {
	name string
	node func(Subject) *Node
}

func (t *table[Subject]) add(name string, node func(Subject) *Node) {
	*t = append(*t, row[Subject]{name, node})
}

// dir returns a directory whose entries never change. A lookup makes only the node that it asks for.
func (t table[Subject]) dir(subject Subject) *Node {
	list := func(uint32) ([]Entry, error) {
		var entries []Entry
		for _, r := range t {
			if n := r.node(subject); !n.Unlisted {
				entries = append(entries, Entry{r.name, n.Mode.IsDir()})
			}
		}
		return entries, nil
	}
	child := func(_ uint32, name string) (*Node, error) {
		for _, r := range t {
			if r.name == name {
				return r.node(subject), nil
			}
		}
		return nil, errNotFound
	}
	return &Node{Mode: fs.ModeDir | 0o700, list: list, child: child}
}

// dirOfDirs returns a directory whose entries come and go.
func dirOfDirs(names func(user uint32) ([]string, error), child func(user uint32, name string) (*Node, error)) *Node {
	list := func(user uint32) ([]Entry, error) {
		all, err := names(user)
		if err != nil {
			return nil, err
		}
		entries := make([]Entry, len(all))
		for i, name := range all {
			entries[i] = Entry{name, true}
		}
		return entries, nil
	}
	return &Node{Mode: fs.ModeDir | 0o700, list: list, child: child}
}

func fixed(n *Node) *Node {
	n.Fixed = true
	return n
}

// lasting marks a directory at or below one that is foundAtEachUse.
func lasting(n *Node) *Node {
	n.Lasting = true
	return n
}

// A finder returns the node that a path names now.
type finder func(user uint32) (*Node, error)

// foundAtEachUse returns a directory that stands for whichever find returns at the time.
// A transport can then keep its name, although it may be removed and made again.
func foundAtEachUse(user uint32, find finder) (*Node, error) {
	first, err := find(user)
	if err != nil || !first.Lasting {
		return first, err
	}
	n := *first
	n.list = find.list
	n.child = find.child
	n.stat = find.stat
	if first.Removable() {
		n.remove = find.remove
	}
	return &n, nil
}

func (find finder) list(user uint32) ([]Entry, error) {
	now, err := find(user)
	if err != nil {
		return nil, err
	}
	return now.list(user)
}

func (find finder) child(user uint32, name string) (*Node, error) {
	return foundAtEachUse(user, func(user uint32) (*Node, error) {
		now, err := find(user)
		if err != nil {
			return nil, err
		}
		return now.child(user, name)
	})
}

func (find finder) stat(user uint32) (Stat, error) {
	_, err := find(user)
	return Stat{}, err
}

func (find finder) remove(user uint32) error {
	now, err := find(user)
	if err != nil {
		return err
	}
	return now.Remove(user)
}
