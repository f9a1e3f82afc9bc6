package grammar

import (
	"cmp"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// characters matches the inside of a schema's strings.
func (g *Grammar) characters(s *jsonschema.Schema) *Rule {
	source := cmp.Or(s.Pattern, schema.FormatPatterns[s.Format])
	if pattern, err := syntax.Parse(schema.WithoutLookarounds(source), syntax.Perl); err == nil && source != "" {
		return g.search(pattern)
	}
	least, most := bounds(s.MinLength, s.MaxLength)
	numbered := g.Seq(g.Text(`\u`), g.Repeat(g.bytes('0', '9', 'a', 'f', 'A', 'F'), 4, 4))
	return g.Repeat(g.Or(g.class(0, unicode.MaxRune), numbered, g.Text(`\/`)), least, most)
}

func (g *Grammar) literal(text string) *Rule {
	quoted := plain.Spaced(text)
	return g.Text(quoted[1 : len(quoted)-1])
}

// class matches a character from any of the ranges. A wide range beyond ASCII stands for all that is beyond it.
func (g *Grammar) class(ranges ...rune) *Rule {
	const narrow = 256
	var plain []byte
	var options []*Rule
	for ends := range slices.Chunk(ranges, 2) {
		if ends[1]-max(ends[0], utf8.RuneSelf) > narrow {
			ends, options = []rune{ends[0], utf8.RuneSelf - 1}, append(options, g.beyondASCII())
		}
		for r := max(ends[0], 1); r <= ends[1]; r++ {
			if r >= utf8.RuneSelf || r < ' ' || r == '"' || r == '\\' {
				options = append(options, g.literal(string(r)))
			} else {
				plain = append(plain, byte(r), byte(r))
			}
		}
	}
	return g.Or(append(options, g.bytes(plain...))...)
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
func (g *Grammar) search(re *syntax.Regexp) *Rule {
	parts := []*syntax.Regexp{re}
	switch re.Op {
	case syntax.OpCapture, syntax.OpAlternate:
		return g.Or(each(re.Sub, g.search)...)
	case syntax.OpConcat:
		parts = re.Sub
	}
	rule, anything := g.pattern(re), g.Repeat(g.class(0, unicode.MaxRune), 0, Unbounded)
	if parts[0].Op != syntax.OpBeginText {
		rule = g.Seq(anything, rule)
	}
	if parts[len(parts)-1].Op != syntax.OpEndText {
		rule = g.Seq(rule, anything)
	}
	return rule
}

func each(patterns []*syntax.Regexp, compile func(*syntax.Regexp) *Rule) (rules []*Rule) {
	for _, re := range patterns {
		rules = append(rules, compile(re))
	}
	return rules
}

func (g *Grammar) pattern(re *syntax.Regexp) *Rule {
	parts := each(re.Sub, g.pattern)
	switch re.Op {
	case syntax.OpLiteral:
		return g.literal(string(re.Rune))
	case syntax.OpCharClass:
		return g.class(re.Rune...)
	case syntax.OpAnyCharNotNL:
		return g.class(0, '\n'-1, '\n'+1, unicode.MaxRune)
	case syntax.OpAnyChar:
		return g.class(0, unicode.MaxRune)
	case syntax.OpAlternate, syntax.OpNoMatch:
		return g.Or(parts...)
	case syntax.OpStar:
		return g.Repeat(parts[0], 0, Unbounded)
	case syntax.OpPlus:
		return g.Repeat(parts[0], 1, Unbounded)
	case syntax.OpQuest:
		return g.Maybe(parts[0])
	case syntax.OpRepeat:
		return g.Repeat(parts[0], re.Min, re.Max)
	}
	return g.Seq(parts...)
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

func isBounded(s *jsonschema.Schema) bool {
	return cmp.Or(s.Minimum, s.ExclusiveMinimum, s.Maximum, s.ExclusiveMaximum) != nil
}

func (g *Grammar) anyDigits() *Rule { return g.Repeat(g.bytes('0', '9'), 1, Unbounded) }

func (g *Grammar) anyInteger() *Rule {
	positive := g.Seq(g.bytes('1', '9'), g.Maybe(g.anyDigits()))
	return g.Seq(g.Maybe(g.Text("-")), g.Or(g.Text("0"), positive))
}

func (g *Grammar) anyNumber() *Rule {
	fraction := g.Seq(g.Text("."), g.anyDigits())
	return g.Seq(g.anyInteger(), g.Maybe(fraction), g.Maybe(g.exponent()))
}

func (g *Grammar) exponent() *Rule {
	sign := g.Or(g.Text("+"), g.Text("-"))
	return g.Seq(g.Or(g.Text("e"), g.Text("E")), g.Maybe(sign), g.anyDigits())
}

func (g *Grammar) integer(s *jsonschema.Schema) *Rule {
	if !isBounded(s) {
		return g.anyInteger()
	}
	least, most := wholeBounds(s)
	return g.Or(g.naturals(max(least, 0), most), g.Seq(g.Text("-"), g.naturals(max(-most, 1), -least)))
}

// number keeps to bounds that are whole. Between a bound that isn't and its nearest whole number it allows too much.
func (g *Grammar) number(s *jsonschema.Schema) *Rule {
	if !isBounded(s) {
		return g.anyNumber()
	}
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
