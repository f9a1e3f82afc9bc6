// Package plain shapes text from anywhere for a line, a prompt or a terminal, where it stays text.
package plain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Spaced writes a value as JSON, with a space after each colon and comma.
func Spaced(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	_ = encoder.Encode(value) // it came from JSON
	return unfold.Replace(strings.ReplaceAll(text.String(), "\t", ""))
}

var unfold = strings.NewReplacer(",\n", ", ", "\n", "")

// Unquoted returns the text of a JSON string, and "" for any other value.
func Unquoted(value json.RawMessage) (text string) {
	if len(value) > 0 && value[0] == '"' {
		_ = json.Unmarshal(value, &text)
	}
	return text
}

// JSONLine writes a value for a person to read.
func JSONLine(value any) string { return Visible(Spaced(value)) + "\n" }

// Visible escapes what a terminal would hide or act on, so that what is read is what is approved.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

// Head returns at most so many bytes of a text, in whole characters.
func Head(text string, size int) string {
	if size >= len(text) {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// Line returns a message as one line that is safe to show, whatever text it quotes.
func Line(message string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message)
}

// Tail is Head, from the other end.
func Tail(text string, size int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-size):], "")
}

// Squeeze makes each run of white space one space.
func Squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// Members yields those of a JSON object in the order that they were written, as far as the text is one.
func Members(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		tokens := json.NewDecoder(bytes.NewReader(object))
		if first, _ := tokens.Token(); first != json.Delim('{') {
			return
		}
		for tokens.More() {
			key, _ := tokens.Token()
			name, isKey := key.(string)
			var value json.RawMessage
			if !isKey || tokens.Decode(&value) != nil || !yield(name, value) {
				return
			}
		}
	}
}
