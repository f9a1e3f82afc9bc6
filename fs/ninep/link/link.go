// Package link carries a stream of bytes over one connection after another, so
// that a cut loses nothing and repeats nothing. Both ends run the same code.
//
// A record is its data's position in the stream (8 bytes), how much of the other
// direction has been read (8), the data's length (4), and the data. Each end keeps
// what the other has not read, and sends it all again on a new connection.
package link

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Patience is how long a link outlives its last connection.
const Patience = time.Minute

const (
	heartbeat = 2 * time.Second
	silence   = 4 * heartbeat // after which a connection counts as cut
	window    = 1 << 20       // the most that is written and not yet read
	maxData   = 16 << 10
	goodbye   = 1<<32 - 1 // in place of a length
)

var errBroken = errors.New("the other end broke the link's protocol")

// Link is one end.
type Link struct {
	mu      sync.Mutex
	changed sync.Cond
	wire    net.Conn // nil while the link is cut
	expiry  *time.Timer
	closed  bool

	out   bytes.Buffer // begins at acked
	acked uint64
	in    bytes.Buffer // begins at read
	read  uint64
}

// New returns a link that has no connection yet.
func New() *Link {
	l := &Link{}
	l.changed.L = &l.mu
	return l
}

func (l *Link) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	l.changed.Broadcast()
}

func (l *Link) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.in.Len() == 0 && !l.closed {
		l.changed.Wait()
	}
	n, err := l.in.Read(p)
	before := l.read
	if l.read += uint64(n); before/maxData != l.read/maxData { // the sender may owe word of it
		l.changed.Broadcast()
	}
	return n, err
}

func (l *Link) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := p; len(rest) > 0; {
		if l.closed {
			return len(p) - len(rest), net.ErrClosed
		}
		if n := min(len(rest), window-l.out.Len()); n > 0 {
			l.out.Write(rest[:n])
			rest = rest[n:]
			l.changed.Broadcast()
		} else {
			l.changed.Wait()
		}
	}
	return len(p), nil
}

// Close ends the link. If it has a connection, the other end gets what was written and then the end.
func (l *Link) Close() error {
	l.change(func() { l.closed = true })
	return nil
}

// Closed reports whether either end has closed the link, or Patience has run out.
func (l *Link) Closed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// Carry runs the link over wire, in place of any other, until that is cut or the link ends. It closes wire.
func (l *Link) Carry(wire net.Conn) error {
	l.change(func() {
		if l.wire != nil {
			_ = l.wire.SetDeadline(time.Now())
		}
		if l.wire = wire; l.expiry != nil {
			l.expiry.Stop()
		}
	})
	var sender sync.WaitGroup
	sender.Go(func() { l.send(wire) })
	err := l.receive(wire)
	l.change(func() {
		if l.closed = l.closed || errors.Is(err, errBroken); l.wire != wire {
			return
		}
		if l.wire = nil; !l.closed {
			l.expiry = time.AfterFunc(Patience, func() { _ = l.Close() })
		}
	})
	_ = wire.Close()
	sender.Wait()
	return err
}

func (l *Link) send(wire net.Conn) {
	var sent, told uint64
	due := true
	beat := time.AfterFunc(heartbeat, func() { l.change(func() { due = true }) })
	defer beat.Stop()
	var record []byte
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.wire == wire {
		sent = max(sent, l.acked)
		data := l.out.Bytes()[sent-l.acked:]
		data = data[:min(len(data), maxData)]
		length := uint32(len(data))
		if length == 0 && l.closed {
			length = goodbye
		} else if length == 0 && !due && l.read-told < window/4 {
			l.changed.Wait()
			continue
		}
		record = binary.LittleEndian.AppendUint64(record[:0], sent)
		record = binary.LittleEndian.AppendUint64(record, l.read)
		record = append(binary.LittleEndian.AppendUint32(record, length), data...)
		sent, told, due = sent+uint64(len(data)), l.read, false
		beat.Reset(heartbeat)
		l.mu.Unlock()
		_, err := wire.Write(record)
		if l.mu.Lock(); err != nil || length == goodbye {
			return // the other end hangs up; if we did, a reset could overtake the last bytes
		}
	}
}

func (l *Link) receive(wire net.Conn) error {
	in, record := bufio.NewReader(wire), make([]byte, maxData)
	var farewell time.Time
	for {
		if farewell.IsZero() && l.Closed() { // heartbeats must not keep it open
			farewell = time.Now().Add(silence)
		}
		_ = wire.SetReadDeadline(cmp.Or(farewell, time.Now().Add(silence)))
		if _, err := io.ReadFull(in, record[:20]); err != nil {
			return err
		}
		position, acked, length := binary.LittleEndian.Uint64(record), binary.LittleEndian.Uint64(record[8:]), binary.LittleEndian.Uint32(record[16:])
		if length == goodbye {
			return l.Close()
		}
		if length > maxData {
			return errBroken
		}
		if _, err := io.ReadFull(in, record[:length]); err != nil {
			return err
		}
		if err := l.take(wire, position, acked, record[:length]); err != nil {
			return err
		}
	}
}

func (l *Link) take(wire net.Conn, position, acked uint64, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	received := l.read + uint64(l.in.Len())
	switch {
	case l.wire != wire:
		return net.ErrClosed
	case l.closed:
		return nil
	case position > received || position+uint64(len(data)) > l.read+window || acked > l.acked+uint64(l.out.Len()):
		return errBroken
	}
	l.in.Write(data[min(received-position, uint64(len(data))):])
	if acked > l.acked {
		l.out.Next(int(acked - l.acked))
		l.acked = acked
	}
	l.changed.Broadcast()
	return nil
}
