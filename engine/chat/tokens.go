package chat

import (
	"strings"
	"sync"

	"github.com/dshfs/dshfs/engine"
)

// tokenCache remembers the tokens of messages, so that a turn tokenizes only what is new.
type tokenCache struct {
	tokenizer Tokenizer

	mu            sync.Mutex
	recent, older map[string][]engine.Token
	recentBytes   int
}

// tokenize returns the tokens of each piece in turn.
func (c *tokenCache) tokenize(pieces []string) ([]engine.Token, error) {
	known, missing := c.recall(pieces)
	if len(missing) > 0 {
		fresh, err := c.tokenizer.Tokenize(missing)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		for i, piece := range missing {
			known[piece] = fresh[i]
			c.remember(piece, fresh[i])
		}
		c.mu.Unlock()
	}
	var tokens []engine.Token
	for _, piece := range pieces {
		tokens = append(tokens, known[piece]...)
	}
	return tokens, nil
}

func (c *tokenCache) recall(pieces []string) (known map[string][]engine.Token, missing []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known = map[string][]engine.Token{"": nil}
	for _, piece := range pieces {
		if _, seen := known[piece]; seen {
			continue
		}
		if known[piece] = c.recent[piece]; known[piece] != nil {
			continue
		}
		if known[piece] = c.older[piece]; known[piece] != nil {
			c.remember(piece, known[piece])
		} else {
			missing = append(missing, piece)
		}
	}
	return known, missing
}

// remember keeps two generations, so that what is in use stays and memory is bounded.
func (c *tokenCache) remember(piece string, tokens []engine.Token) {
	const generationBytes, entryBytes = 8 << 20, 64
	if c.recentBytes += entryBytes + len(piece) + 4*len(tokens); c.recentBytes > generationBytes {
		c.recent, c.older, c.recentBytes = map[string][]engine.Token{}, c.recent, 0
	}
	c.recent[strings.Clone(piece)] = tokens
}
