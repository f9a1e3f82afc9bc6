package schema

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

// patternPart is an escape, a class of characters, the start of a lookaround, or any other character.
var patternPart = regexp.MustCompile(`(?s)\\.|\[(\\.|[^\]\\])*\]|\(\?<?[=!]|.`)

// WithoutLookarounds returns a pattern that matches all that a JavaScript one does, and perhaps more.
func WithoutLookarounds(pattern string) string {
	var kept strings.Builder
	depth := 0 // of parentheses in a lookaround
	for _, part := range patternPart.FindAllString(pattern, -1) {
		switch {
		case strings.HasPrefix(part, "(?"), depth > 0 && part == "(":
			depth++
		case depth > 0 && part == ")":
			depth--
		case depth == 0:
			kept.WriteString(part)
		}
	}
	return kept.String()
}

var patternMember = regexp.MustCompile(`("pattern":\s*)("(?:[^"\\]|\\.)*")`)

// ForGrammar returns the schema for a server to make a grammar of. At a lookaround, llama-server drops the pattern and Ollama crashes.
func (s *Schema) ForGrammar() json.RawMessage {
	return patternMember.ReplaceAllFunc(s.text, func(member []byte) []byte {
		parts := patternMember.FindSubmatch(member)
		return slices.Concat(parts[1], quoted(WithoutLookarounds(plain.Unquoted(parts[2]))))
	})
}
