package chat

import "strings"

// A monologue is text that comes in pieces, and that may come to go round in circles.
type monologue struct {
	strings.Builder
	starts  []int // of the pieces
	repeats bool
}

// A text repeats itself when one stretch has come so often in a row that it makes so many bytes and pieces.
const (
	leastRepeats   = 4
	leastRepeated  = 1536
	leastPieces    = 256
	longestStretch = 2048
)

func (m *monologue) add(piece string) {
	m.starts = append(m.starts, m.Len())
	m.WriteString(piece)
	const piecesBetweenLooks = 32
	if len(m.starts) >= leastPieces && len(m.starts)%piecesBetweenLooks == 0 {
		m.repeats = m.repeats || m.endsInRepeats()
	}
}

func (m *monologue) endsInRepeats() bool {
	text := m.String()
	least := max(leastRepeated, len(text)-m.starts[len(m.starts)-leastPieces])
	for stretch := 1; stretch <= longestStretch; stretch++ {
		start := len(text) - max(least, leastRepeats*stretch)
		if start < 0 {
			return false
		}
		if text[start:len(text)-stretch] == text[start+stretch:] {
			return true
		}
	}
	return false
}
