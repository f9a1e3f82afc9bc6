package schema

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	validation "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dshfs/dshfs/plain"
)

const ownAddress = "schema://own/"

func compile(text []byte) (*validation.Schema, error) {
	document, err := validation.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := validation.NewCompiler()
	compiler.UseLoader(validation.SchemeURLLoader{}) // The library's own would read any file that a reference names.
	compiler.UseRegexpEngine(compilePattern)
	compiler.AssertFormat()
	for name, pattern := range lenientFormats {
		compiler.RegisterFormat(&validation.Format{Name: name, Validate: pattern.check})
	}
	if err := compiler.AddResource(ownAddress, document); err != nil {
		return nil, err
	}
	validator, err := compiler.Compile(ownAddress)
	return validator, inOneLine(err)
}

// inOneLine leaves out the library's first line, which only names the schema.
func inOneLine(err error) error {
	if err == nil {
		return nil
	}
	first, rest, isList := strings.Cut(err.Error(), "\n- ")
	if !isList {
		return errors.New(strings.ReplaceAll(first, ownAddress, ""))
	}
	return errors.New(plain.Squeeze(wording.Replace(rest)))
}

var wording = strings.NewReplacer("at '': ", "", "\n- ", "; ", "at '/", "at '")

// compilePattern prefers Go's expressions, which take linear time. Only JavaScript's have lookarounds and backreferences.
func compilePattern(pattern string) (validation.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	backtracking, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = 200 * time.Millisecond
	return javaScriptPattern{backtracking}, nil
}

type javaScriptPattern struct{ *regexp2.Regexp }

func (p javaScriptPattern) MatchString(text string) bool {
	matches, _ := p.Regexp.MatchString(text) // A text that takes too long doesn't match.
	return matches
}

const (
	datePattern = `\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])`
	timePattern = `([01]\d|2[0-3]):[0-5]\d(:([0-5]\d|60)(\.\d{1,9})?)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)?`
)

// FormatPatterns has the formats that a grammar can follow.
var FormatPatterns = map[string]string{
	"date":      "^" + datePattern + "$",
	"time":      "^" + timePattern + "$",
	"date-time": "^" + datePattern + "T" + timePattern + "$",
	"uuid":      `^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`,
}

// lenientFormats take what Pydantic and zod take, and RFC 3339 doesn't. A zone that a model had to add would change the time.
var lenientFormats = map[string]format{
	"time":      {regexp.MustCompile(FormatPatterns["time"]), "14:30:00"},
	"date-time": {regexp.MustCompile("^" + datePattern + "[Tt ]" + timePattern + "$"), "2030-12-31T14:30:00Z"},
	"duration":  {regexp.MustCompile(`^-?P[\dYMWDTHS.,]+$`), "P1DT2H30M"},
}

type format struct {
	pattern *regexp.Regexp
	example string
}

func (f format) check(value any) error {
	text, isText := value.(string)
	if !isText {
		return nil
	}
	if !f.pattern.MatchString(text) {
		return errors.New("write it like " + f.example)
	}
	if day := leadingDate.FindString(text); day != "" {
		_, err := time.Parse(time.DateOnly, day)
		return err
	}
	return nil
}

var leadingDate = regexp.MustCompile("^" + datePattern)
