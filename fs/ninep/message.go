package ninep

import (
	"encoding/binary"
	"errors"
	"io"

	"9fans.net/go/plan9"
)

// The types of 9P2000.L that the filter looks at. The others have plain 9P2000's numbers and layout.
const (
	rlerror      = 7
	tlopen       = 12
	txattrwalk   = 30
	txattrcreate = 32
	treaddir     = 40
	twalkgetattr = 126
)

const headerSize = 7

var (
	le           = binary.LittleEndian
	errMalformed = errors.New("a malformed 9P message")
)

// A message is a size (4 bytes), a type (1), a tag (2) and fields.
type message []byte

func readMessage(from io.Reader, limit uint32) (message, error) {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	n := le.Uint32(size[:])
	if n < headerSize || n > limit {
		return nil, errMalformed
	}
	m := append(make(message, 0, n), size[:]...)[:n]
	_, err := io.ReadFull(from, m[len(size):])
	return m, err
}

// newMessage takes fields that are strings, bytes or numbers of a fixed size.
func newMessage(kind uint8, tag uint16, fields ...any) message {
	m := le.AppendUint16(append(make([]byte, 4, 64), kind), tag)
	for _, field := range fields {
		if text, ok := field.(string); ok {
			m = append(le.AppendUint16(m, uint16(len(text))), text...)
		} else {
			m, _ = binary.Append(m, le, field)
		}
	}
	le.PutUint32(m, uint32(len(m)))
	return m
}

func (m message) kind() uint8 { return m[4] }
func (m message) tag() uint16 { return le.Uint16(m[5:]) }

// scan reads the first fields into strings and numbers, and returns what follows them.
func (m message) scan(fields ...any) (rest []byte, err error) {
	rest = m[headerSize:]
	for _, field := range fields {
		var n int
		if text, ok := field.(*string); !ok {
			n, err = binary.Decode(rest, le, field)
		} else if len(rest) >= 2 && int(le.Uint16(rest)) <= len(rest)-2 {
			n = 2 + int(le.Uint16(rest))
			*text = string(rest[2:n])
		}
		if n == 0 || err != nil {
			return nil, errMalformed
		}
		rest = rest[n:]
	}
	return rest, nil
}

func (m message) isOpened() bool { return m.kind() == tlopen+1 || m.kind() == plan9.Ropen }
