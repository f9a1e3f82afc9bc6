package sched

import (
	"math/bits"
	"slices"

	"github.com/dshfs/dshfs/engine"
)

// A node of the prefix tree is a run of tokens whose cells are in the cache, in
// a page, or both. Whoever holds a node holds its ancestors. Siblings may begin
// alike, since two sequences that sample the same token each compute it.
type node struct {
	parent   *node
	children []*node
	start    int
	tokens   []engine.Token
	holders  sequenceSet
	page     *page
}

func (n *node) end() int       { return n.start + len(n.tokens) }
func (n *node) resident() bool { return n.parent == nil || n.holders != sequenceSet{} }

func (n *node) addChild(tokens []engine.Token) *node {
	child := &node{parent: n, start: n.end(), tokens: slices.Clone(tokens)}
	n.children = append(n.children, child)
	return child
}

func (n *node) detach() {
	n.parent.children = slices.DeleteFunc(n.parent.children, func(c *node) bool { return c == n })
}

// upTo returns the node that ends at pos, which lies within n. If it has to
// split n, n stays the lower half, and so the tip of its sequences.
func (n *node) upTo(pos int) *node {
	if pos == n.end() {
		return n
	}
	cut := pos - n.start
	upper := &node{parent: n.parent, children: []*node{n}, start: n.start, tokens: n.tokens[:cut:cut], holders: n.holders, page: n.page}
	n.parent.children[slices.Index(n.parent.children, n)] = upper
	n.parent, n.start, n.tokens = upper, pos, n.tokens[cut:]
	if n.page != nil {
		n.page.nodes = append(n.page.nodes, upper)
	}
	return upper
}

// path returns the tokens from the root to the end of n.
func (n *node) path() []engine.Token {
	tokens := make([]engine.Token, n.end())
	for ; n != nil; n = n.parent {
		copy(tokens[n.start:], n.tokens)
	}
	return tokens
}

// A match is a place in the tree.
type match struct {
	node   *node
	length int
}

// longest returns the deepest usable place under n that tokens lead to, or best if that is deeper.
func (n *node) longest(tokens []engine.Token, usable func(match) bool, best match) match {
	for _, child := range n.children {
		if child.start == len(tokens) || child.tokens[0] != tokens[child.start] {
			continue
		}
		m := match{child, child.start + engine.CommonPrefix(child.tokens, tokens[child.start:])}
		if (m.length > best.length || m.length == best.length && !best.node.resident()) && usable(m) {
			best = m
		}
		if m.length == child.end() {
			best = child.longest(tokens, usable, best)
		}
	}
	return best
}

// sequenceSet has a bit for each of llama.cpp's 256 sequences.
type sequenceSet [4]uint64

func (s *sequenceSet) add(id int)      { s[id/64] |= 1 << (id % 64) }
func (s *sequenceSet) remove(id int)   { s[id/64] &^= 1 << (id % 64) }
func (s *sequenceSet) has(id int) bool { return s[id/64]&(1<<(id%64)) != 0 }

func (s *sequenceSet) only(id int) bool {
	var one sequenceSet
	one.add(id)
	return *s == one
}

func (s *sequenceSet) first() int {
	i := slices.IndexFunc(s[:], func(word uint64) bool { return word != 0 })
	return 64*i + bits.TrailingZeros64(s[i])
}
