package gate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

var errNoObject = fault.New(fault.Invalid, "the arguments are not a whole JSON object")

func orEmptyObject(arguments string) string { return cmp.Or(strings.TrimSpace(arguments), "{}") }

// membersOf refuses a key that comes twice, since nobody can tell which value was meant.
func membersOf(arguments string) (map[string]json.RawMessage, error) {
	text := []byte(orEmptyObject(arguments))
	if !json.Valid(text) || text[0] != '{' && string(text) != "null" {
		return nil, errNoObject
	}
	members := map[string]json.RawMessage{}
	for key, value := range plain.Members(text) {
		if members[key] != nil {
			return nil, fault.New(fault.Invalid, "%.40q is given twice; make a call for each", key)
		}
		members[key] = value
	}
	return members, nil
}

// decode fills a request from a model's arguments, and returns the params that were given.
func (s *syscall) decode(arguments string, into request) (given []string, err error) {
	members, err := membersOf(arguments)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range s.params {
		names = append(names, p.name)
	}
	for key := range members {
		if !slices.Contains(names, key) {
			return nil, fault.New(fault.Invalid, "there is no parameter %.40q; the parameters are: %s", key, strings.Join(names, ", "))
		}
	}
	for _, p := range s.params {
		value := members[p.name]
		isGiven := value != nil && string(value) != "null"
		switch {
		case !isGiven && p.required:
			return nil, fault.New(fault.Invalid, "%s is missing", p.name)
		case !isGiven:
			continue
		case !p.read(value, into):
			return nil, fault.New(fault.Invalid, "%s must be of type %s", p.name, p.kind)
		}
		given = append(given, p.name)
	}
	return given, nil
}

// read also takes a list or a number that a model has written inside a string.
func (p param) read(value json.RawMessage, into request) bool {
	if value[0] == '"' && p.kind != "string" {
		value = schema.Decode(&jsonschema.Schema{Type: p.kind}, value)
	}
	return json.Unmarshal(value, p.in(into)) == nil
}
