// Package grammar says which bytes may come next in a model's reply.
//
// A Rule is a set of texts. What is left of it after a byte is another Rule (its
// Brzozowski derivative), so a Rule is also a parser's state. Equal rules are one
// object and steps are remembered, which builds just the automaton that a reply uses.
package grammar

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Unbounded is a count with no upper limit.
const Unbounded = -1

type kind uint8

const (
	nothing kind = iota
	oneByte
	sequence
	choice
	repetition
	avoidance
	search
	deferred
)

type byteSet [4]uint64

var anyByte = byteSet{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}

func (s *byteSet) add(b byte)      { s[b/64] |= 1 << (b % 64) }
func (s *byteSet) remove(b byte)   { s[b/64] &^= 1 << (b % 64) }
func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s byteSet) with(other byteSet) byteSet {
	return byteSet{s[0] | other[0], s[1] | other[1], s[2] | other[2], s[3] | other[3]}
}

// shape is what makes two rules equal.
type shape struct {
	kind        kind
	head, tail  *Rule
	least, most int    // of a repetition
	text        string // those that are avoided, between NULs; or a choice's ids
	begun       string // as much of an avoided text as has just come
	first       byteSet
}

// Rule is a set of texts. nil is the empty set.
type Rule struct {
	shape
	id      uint32
	mayEnd  bool
	options []*Rule
	build   func() *Rule
}

// MayEnd reports whether the text so far is whole.
func (r *Rule) MayEnd() bool { return r != nil && r.mayEnd }

// Done reports whether nothing can follow.
func (r *Rule) Done() bool { return r == nil || r.kind == nothing }

// Grammar makes rules and steps through them. It is for one goroutine at a time.
type Grammar struct {
	rules map[shape]*Rule
	steps map[uint64]*Rule
	empty *Rule
	value *Rule            // any JSON
	forms map[string]*Rule // the same as Form holds it, by its quote
}

// New returns a Grammar without rules.
func New() *Grammar {
	g := &Grammar{rules: map[shape]*Rule{}, steps: map[uint64]*Rule{}, forms: map[string]*Rule{}}
	g.empty = g.intern(shape{}, true)
	return g
}

func (g *Grammar) intern(s shape, mayEnd bool) *Rule {
	r := g.rules[s]
	if r == nil {
		r = &Rule{shape: s, id: uint32(len(g.rules)), mayEnd: mayEnd}
		g.rules[s] = r
	}
	return r
}

// bytes matches one byte from any of the ranges, which are given as their two ends.
func (g *Grammar) bytes(ranges ...byte) *Rule {
	s := shape{kind: oneByte}
	for ends := range slices.Chunk(ranges, 2) {
		for b := int(ends[0]); b <= int(ends[1]); b++ {
			s.first.add(byte(b))
		}
	}
	if s.first == (byteSet{}) {
		return nil
	}
	return g.intern(s, false)
}

// AnyByteBut matches one byte that is none of these.
func (g *Grammar) AnyByteBut(barred string) *Rule {
	s := shape{kind: oneByte, first: anyByte}
	for _, b := range []byte(barred) {
		s.first.remove(b)
	}
	return g.intern(s, false)
}

// Text matches just that text.
func (g *Grammar) Text(text string) *Rule {
	r := g.empty
	for i := len(text) - 1; i >= 0; i-- {
		r = g.then(g.bytes(text[i], text[i]), r)
	}
	return r
}

// Seq matches each part in turn.
func (g *Grammar) Seq(parts ...*Rule) *Rule {
	r := g.empty
	for _, part := range slices.Backward(parts) {
		r = g.then(part, r)
	}
	return r
}

func (g *Grammar) then(head, tail *Rule) *Rule {
	switch {
	case head == nil || tail == nil:
		return nil
	case head == g.empty:
		return tail
	case tail == g.empty:
		return head
	}
	s := shape{kind: sequence, head: head, tail: tail, first: head.first}
	if head.mayEnd {
		s.first = s.first.with(tail.first)
	}
	return g.intern(s, head.mayEnd && tail.mayEnd)
}

// Or matches any of the rules.
func (g *Grammar) Or(rules ...*Rule) *Rule {
	var options []*Rule
	for _, r := range rules {
		if r != nil && r.kind == choice {
			options = append(options, r.options...)
		} else if r != nil {
			options = append(options, r)
		}
	}
	slices.SortFunc(options, func(a, b *Rule) int { return int(a.id) - int(b.id) })
	switch options = slices.Compact(options); len(options) {
	case 0:
		return nil
	case 1:
		return options[0]
	}
	s, ids, mayEnd := shape{kind: choice}, []byte{}, false
	for _, r := range options {
		ids, s.first, mayEnd = binary.LittleEndian.AppendUint32(ids, r.id), s.first.with(r.first), mayEnd || r.mayEnd
	}
	s.text = string(ids)
	r := g.intern(s, mayEnd)
	r.options = options
	return r
}

// Maybe matches the rule or nothing.
func (g *Grammar) Maybe(r *Rule) *Rule { return g.Or(r, g.empty) }

// Repeat matches the rule from least to most times.
func (g *Grammar) Repeat(r *Rule, least, most int) *Rule {
	if least = max(least, 0); r.MayEnd() {
		least = 0
	}
	switch {
	case most != Unbounded && most < least, r == nil && least > 0:
		return nil
	case most == 0 || r.Done():
		return g.empty
	}
	return g.intern(shape{kind: repetition, head: r, least: least, most: most, first: r.first}, least == 0)
}

// fewer returns a count's limit once n are used.
func fewer(most, n int) int {
	if most == Unbounded {
		return most
	}
	return most - n
}

// Without matches any text that contains none of these.
func (g *Grammar) Without(texts ...string) *Rule {
	return g.intern(shape{kind: avoidance, text: "\x00" + strings.Join(texts, "\x00") + "\x00", first: anyByte}, true)
}

// Until matches any text up to and with the first place where this one comes.
func (g *Grammar) Until(text string) *Rule {
	return g.intern(shape{kind: search, text: "\x00" + text + "\x00", first: anyByte}, false)
}

// lookOut steps an avoidance or a search.
func (g *Grammar) lookOut(r *Rule, b byte) *Rule {
	next := r.shape
	next.begun += string([]byte{b})
	if b == 0 {
		next.begun = ""
	}
	for !strings.Contains(r.text, "\x00"+next.begun) {
		next.begun = next.begun[1:]
	}
	for start := range len(next.begun) {
		found := strings.Contains(r.text, "\x00"+next.begun[start:]+"\x00")
		if found && r.kind == search {
			return g.empty
		}
		if found {
			return nil
		}
	}
	return g.intern(next, r.mayEnd)
}

// Later is built when it is first needed, so it can refer to itself. It must not match the empty text.
func (g *Grammar) Later(build func() *Rule) *Rule {
	r := g.intern(shape{kind: deferred, least: len(g.rules), first: anyByte}, false)
	r.build = build
	return r
}

// After returns what may follow a text, or nil if the text may not come.
func (g *Grammar) After(r *Rule, text string) *Rule {
	for i := 0; i < len(text) && r != nil; i++ {
		r = g.step(r, text[i])
	}
	return r
}

func (g *Grammar) step(r *Rule, b byte) *Rule {
	if r == nil || !r.first.has(b) {
		return nil
	}
	if r.kind == oneByte {
		return g.empty
	}
	key := uint64(r.id)<<8 | uint64(b)
	next, known := g.steps[key]
	if !known {
		g.steps[key] = nil // which ends a rule that begins with itself
		next = g.derive(r, b)
		g.steps[key] = next
	}
	return next
}

func (g *Grammar) derive(r *Rule, b byte) *Rule {
	switch r.kind {
	case sequence:
		next := g.then(g.step(r.head, b), r.tail)
		if r.head.mayEnd {
			return g.Or(next, g.step(r.tail, b))
		}
		return next
	case choice:
		var next []*Rule
		for _, option := range r.options {
			if left := g.step(option, b); left != nil {
				next = append(next, left)
			}
		}
		return g.Or(next...)
	case repetition:
		return g.then(g.step(r.head, b), g.Repeat(r.head, r.least-1, fewer(r.most, 1)))
	case avoidance, search:
		return g.lookOut(r, b)
	default:
		if r.build != nil {
			r.head, r.build = r.build(), nil
		}
		return g.step(r.head, b)
	}
}

// Forced returns the text that must come next, up to a limit that only a rule without an end reaches.
func (g *Grammar) Forced(r *Rule) string {
	const longest = 1024
	var text []byte
	for r != nil && !r.mayEnd && len(text) < longest {
		b, only := g.onlyByte(r)
		if !only {
			break
		}
		text, r = append(text, b), g.step(r, b)
	}
	return string(text)
}

func (g *Grammar) onlyByte(r *Rule) (only byte, found bool) {
	for i, word := range r.first {
		for ; word != 0; word &= word - 1 {
			if b := byte(64*i + bits.TrailingZeros64(word)); g.step(r, b) != nil {
				if found {
					return 0, false
				}
				only, found = b, true
			}
		}
	}
	return only, found
}
