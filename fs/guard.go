package fs

import (
	"cmp"

	"github.com/dshfs/dshfs/fault"
)

var errNotYours = fault.New(fault.NotYours, "that is another user's")

// guarded returns a node that lets only some users into it and all below it. It checks at
// every use, since a transport may hand one user the node that another has looked up.
func guarded(n *Node, owner *uint32, admits func(user uint32) bool) *Node {
	g := *n
	g.Owner = cmp.Or(n.Owner, owner)
	if n.child != nil {
		g.child = func(user uint32, name string) (*Node, error) {
			if !admits(user) {
				return nil, errNotYours
			}
			child, err := n.child(user, name)
			if err != nil {
				return nil, err
			}
			return guarded(child, g.Owner, admits), nil
		}
		g.list = func(user uint32) ([]Entry, error) {
			if !admits(user) {
				return nil, errNotYours
			}
			return n.list(user)
		}
	}
	if n.open != nil {
		g.open = func(access Access) (Handle, error) {
			if !admits(access.User) {
				return nil, errNotYours
			}
			return n.open(access)
		}
	}
	return &g
}
