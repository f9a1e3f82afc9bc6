package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// brittle is cut in the middle of a write, once it has carried so many bytes.
type brittle struct {
	net.Conn
	left int
}

func (b *brittle) Write(p []byte) (int, error) {
	n, err := b.Conn.Write(p[:min(len(p), b.left)])
	if b.left -= n; b.left == 0 {
		return n, b.Close()
	}
	return n, err
}

func connect(a, b *Link, bytes int) {
	here, there := net.Pipe()
	var both sync.WaitGroup
	both.Go(func() { _ = a.Carry(&brittle{here, bytes}) })
	both.Go(func() { _ = b.Carry(there) })
	both.Wait()
}

func TestCutsLoseNothingAndRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, source := New(), New(), rand.NewChaCha8([32]byte{})
		sent := make([]byte, 3*window)
		_, _ = source.Read(sent)
		cuts := 0
		var all sync.WaitGroup
		all.Go(func() {
			for ; !a.Closed(); cuts++ {
				connect(a, b, 1+rand.New(source).IntN(window/2))
			}
		})
		all.Go(func() { _, _ = io.Copy(b, b) })
		all.Go(func() { _, _ = a.Write(sent) })
		echoed := make([]byte, len(sent))
		_, err := io.ReadFull(a, echoed)
		_ = a.Close()
		if all.Wait(); err != nil || !bytes.Equal(sent, echoed) || cuts < 6 {
			t.Fatalf("after %d cuts: %v, equal %v", cuts, err, bytes.Equal(sent, echoed))
		}
	})
}

func TestAnIdleLinkLastsAndItsLastBytesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := New(), New()
		go connect(a, b, window)
		time.Sleep(10 * Patience)
		_, _ = io.WriteString(a, "last")
		_ = a.Close()
		if got, err := io.ReadAll(b); string(got) != "last" || err != nil {
			t.Fatalf("%q, %v", got, err)
		}
	})
}

func TestSilenceIsACutAndPatienceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		here, there := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, there) }()
		if err := l.Carry(here); err == nil || l.Closed() {
			t.Fatalf("%v, closed %v", err, l.Closed())
		}
		if _, err := l.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if _, err := l.Write([]byte("late")); err == nil {
			t.Fatal("a write to an ended link succeeded")
		}
	})
}

func FuzzRecords(f *testing.F) {
	record := func(position, acked uint64, data string) []byte {
		header, _ := binary.Append(nil, binary.LittleEndian, []uint64{position, acked})
		return append(binary.LittleEndian.AppendUint32(header, uint32(len(data))), data...)
	}
	f.Add(append(record(0, 1, "one"), record(1, 3, "ne two")...))
	f.Add(append(record(0, 9, ""), record(1<<64-1, 0, "gap")...))
	f.Fuzz(func(t *testing.T, records []byte) {
		l := New()
		_, _ = io.WriteString(l, "unread")
		here, there := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, there) }()
		go func() {
			_, _ = there.Write(records)
			_ = there.Close()
		}()
		_ = l.Carry(here)
		_ = l.Close()
		if got, _ := io.ReadAll(l); len(got) > max(0, len(records)-20) {
			t.Fatalf("%d bytes came out of %d", len(got), len(records))
		}
	})
}
