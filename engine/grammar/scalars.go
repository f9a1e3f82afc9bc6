package grammar

import (
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
)

// Characters matches the inside of a schema's strings: escaped as in JSON or,
// if a closing text is given, as they are up to that.
func (g *Grammar) Characters(s *jsonschema.Schema, closing string) *Rule {
	w := writing{g, closing}
	if s.Const != nil || s.Enum != nil {
		values := s.Enum
		if s.Const != nil {
			values = []any{*s.Const}
		}
		var options []*Rule
		for _, value := range values {
			if text, ok := value.(string); ok {
				options = append(options, w.literal(text))
			}
		}
		return g.Or(options...)
	}
	if pattern, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil && s.Pattern != "" {
		return w.search(pattern)
	}
	if closing != "" {
		return g.Without(closing)
	}
	least, most := bounds(s.MinLength, s.MaxLength)
	return g.Repeat(w.class(0, unicode.MaxRune), least, most)
}

// writing is a way to write the characters of a string.
type writing struct {
	*Grammar
	closing string
}

func (w writing) literal(text string) *Rule {
	if w.closing == "" {
		text = plain.Spaced(text)
		text = text[1 : len(text)-1]
	}
	return w.Text(text)
}

// class matches a character from any of the ranges. A wide range beyond ASCII stands for all that is beyond it.
func (w writing) class(ranges ...rune) *Rule {
	const narrow = 256
	var plain []byte
	var options []*Rule
	for ends := range slices.Chunk(ranges, 2) {
		if ends[1]-max(ends[0], utf8.RuneSelf) > narrow {
			ends, options = []rune{ends[0], utf8.RuneSelf - 1}, append(options, w.beyondASCII())
		}
		for r := max(ends[0], 1); r <= ends[1]; r++ {
			switch {
			case w.closing != "" && r == rune(w.closing[0]):
			case r >= utf8.RuneSelf || w.closing == "" && (r < ' ' || r == '"' || r == '\\'):
				options = append(options, w.literal(string(r)))
			default:
				plain = append(plain, byte(r), byte(r))
			}
		}
	}
	return w.Or(append(options, w.bytes(plain...))...)
}

// beyondASCII matches one well-formed character of UTF-8 that takes several bytes.
func (g *Grammar) beyondASCII() *Rule {
	more := g.bytes(0x80, 0xBF)
	return g.Or(
		g.Seq(g.bytes(0xC2, 0xDF), more),
		g.Seq(g.Text("\xE0"), g.bytes(0xA0, 0xBF), more),
		g.Seq(g.bytes(0xE1, 0xEC, 0xEE, 0xEF), more, more),
		g.Seq(g.Text("\xED"), g.bytes(0x80, 0x9F), more),
		g.Seq(g.Text("\xF0"), g.bytes(0x90, 0xBF), more, more),
		g.Seq(g.bytes(0xF1, 0xF3), more, more, more),
		g.Seq(g.Text("\xF4"), g.bytes(0x80, 0x8F), more, more),
	)
}

// search matches the texts that a pattern is found in.
func (w writing) search(re *syntax.Regexp) *Rule {
	parts := []*syntax.Regexp{re}
	switch re.Op {
	case syntax.OpCapture, syntax.OpAlternate:
		return w.Or(w.each(re.Sub, w.search)...)
	case syntax.OpConcat:
		parts = re.Sub
	}
	rule, anything := w.pattern(re), w.Repeat(w.class(0, unicode.MaxRune), 0, Unbounded)
	if parts[0].Op != syntax.OpBeginText {
		rule = w.Seq(anything, rule)
	}
	if parts[len(parts)-1].Op != syntax.OpEndText {
		rule = w.Seq(rule, anything)
	}
	return rule
}

func (writing) each(patterns []*syntax.Regexp, compile func(*syntax.Regexp) *Rule) (rules []*Rule) {
	for _, re := range patterns {
		rules = append(rules, compile(re))
	}
	return rules
}

func (w writing) pattern(re *syntax.Regexp) *Rule {
	parts := w.each(re.Sub, w.pattern)
	switch re.Op {
	case syntax.OpLiteral:
		return w.literal(string(re.Rune))
	case syntax.OpCharClass:
		return w.class(re.Rune...)
	case syntax.OpAnyCharNotNL:
		return w.class(0, '\n'-1, '\n'+1, unicode.MaxRune)
	case syntax.OpAnyChar:
		return w.class(0, unicode.MaxRune)
	case syntax.OpAlternate, syntax.OpNoMatch:
		return w.Or(parts...)
	case syntax.OpStar:
		return w.Repeat(parts[0], 0, Unbounded)
	case syntax.OpPlus:
		return w.Repeat(parts[0], 1, Unbounded)
	case syntax.OpQuest:
		return w.Maybe(parts[0])
	case syntax.OpRepeat:
		return w.Repeat(parts[0], re.Min, re.Max)
	}
	return w.Seq(parts...)
}

// largest is as far as JSON's readers keep whole numbers exact.
const largest = 1<<53 - 1

// wholeBounds returns the least and greatest whole numbers of a schema.
func wholeBounds(s *jsonschema.Schema) (least, most int64) {
	low, high := -float64(largest), float64(largest)
	if s.Minimum != nil {
		low = max(low, math.Ceil(*s.Minimum))
	}
	if s.ExclusiveMinimum != nil {
		low = max(low, math.Floor(*s.ExclusiveMinimum)+1)
	}
	if s.Maximum != nil {
		high = min(high, math.Floor(*s.Maximum))
	}
	if s.ExclusiveMaximum != nil {
		high = min(high, math.Ceil(*s.ExclusiveMaximum)-1)
	}
	return int64(min(low, largest+1)), int64(max(high, -largest-1))
}

func (g *Grammar) integer(s *jsonschema.Schema) *Rule {
	least, most := wholeBounds(s)
	return g.Or(g.naturals(max(least, 0), most), g.Seq(g.Text("-"), g.naturals(max(-most, 1), -least)))
}

// number keeps to bounds that are whole. Between a bound that isn't and its nearest whole number it allows too much.
func (g *Grammar) number(s *jsonschema.Schema) *Rule {
	least, most := wholeBounds(s)
	if s.ExclusiveMinimum != nil || s.Minimum != nil && float64(least) != *s.Minimum {
		least--
	}
	if s.ExclusiveMaximum != nil || s.Maximum != nil && float64(most) != *s.Maximum {
		most++
	}
	beforePoint := g.Or(g.naturals(max(least, 0), most-1), g.Seq(g.Text("-"), g.naturals(max(-most, 0), -least-1)))
	return g.Or(g.Seq(g.integer(s), g.Maybe(g.Text(".0"))), g.Seq(beforePoint, g.Text("."), g.Repeat(g.bytes('0', '9'), 1, 15)))
}

func (g *Grammar) naturals(least, most int64) *Rule {
	var options []*Rule
	for least <= most {
		low := strconv.FormatInt(least, 10)
		nines, _ := strconv.ParseInt(strings.Repeat("9", len(low)), 10, 64)
		options, least = append(options, g.digits(low, strconv.FormatInt(min(nines, most), 10))), nines+1
	}
	return g.Or(options...)
}

// digits matches from low to high, which are equally long.
func (g *Grammar) digits(low, high string) *Rule {
	n := len(low) - 1
	if n < 0 {
		return g.empty
	}
	zeros, nines, free := strings.Repeat("0", n), strings.Repeat("9", n), g.Repeat(g.bytes('0', '9'), n, n)
	switch {
	case low[1:] == zeros && high[1:] == nines:
		return g.Seq(g.bytes(low[0], high[0]), free)
	case low[0] == high[0]:
		return g.Seq(g.Text(low[:1]), g.digits(low[1:], high[1:]))
	}
	return g.Or(g.Seq(g.Text(low[:1]), g.digits(low[1:], nines)), g.Seq(g.bytes(low[0]+1, high[0]-1), free), g.Seq(g.Text(high[:1]), g.digits(zeros, high[1:])))
}
