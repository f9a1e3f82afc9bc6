package python

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// The bounds of a tool's tests.
const (
	LeastTests = 3
	mostTests  = 32
	testTime   = 5 * time.Second
)

// Code is a tool as it is written.
type Code struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Tests  string `json:"tests"`
}

// A Tool is code that has been read.
type Tool struct {
	Code        `json:"-"`
	Description string
	Syscalls    []string // that its source names
	Cases       []Case
	Schema      *schema.Schema `json:"-"`
}

// A Case is one test.
type Case struct {
	Call                string
	Arguments, Expected any
}

func unfit(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

// Read finds a tool's schema in its signature, and its tests' values. It runs none of its code.
func (r Runner) Read(ctx context.Context, code Code) (*Tool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, unfit("the code is too involved to be read"))
	defer cancel()
	value, err := r.converse(ctx, readProgram, code)
	if fault.IsMistake(err) {
		return nil, unfit("%v", err)
	} else if err != nil {
		return nil, err
	}
	var read struct {
		Tool
		Parameters []struct {
			Name     string
			Schema   *jsonschema.Schema
			Required bool
		}
	}
	if err := json.Unmarshal(value, &read); err != nil {
		return nil, unfit("%v", err)
	}
	signature := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, p := range read.Parameters {
		signature.Properties[p.Name] = p.Schema
		signature.PropertyOrder = append(signature.PropertyOrder, p.Name)
		if p.Required {
			signature.Required = append(signature.Required, p.Name)
		}
	}
	read.Code = code
	read.Schema = schema.Of(signature)
	return &read.Tool, nil
}

// CheckArguments refuses those that don't fit the signature.
func (t *Tool) CheckArguments(arguments json.RawMessage) error {
	for name := range plain.Members(arguments) {
		if t.Schema.Tree.Properties[name] == nil {
			return unfit("there is no parameter %.40q", name)
		}
	}
	if err := t.Schema.Validate(arguments); err != nil {
		return unfit("the arguments don't fit the signature: %.300v", err)
	}
	return nil
}

// Call returns the function's value, as JSON.
func (r Runner) Call(ctx context.Context, t *Tool, arguments any) (json.RawMessage, error) {
	return r.converse(ctx, runProgram, map[string]any{"name": t.Name, "source": t.Source, "arguments": arguments, "syscalls": r.Params})
}

// Test returns what is wrong with a tool or its tests, in words for the model that wrote them.
func (r Runner) Test(ctx context.Context, t *Tool) error {
	if err := t.checkCases(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, testTime, unfit("the tests took over %v", testTime))
	defer cancel()
	for _, c := range t.Cases {
		if err := t.CheckArguments([]byte(plain.Spaced(c.Arguments))); err != nil {
			return unfit("%.200s: %v", c.Call, err)
		}
		value, err := r.Call(ctx, t, c.Arguments)
		var got any
		switch {
		case fault.IsMistake(err):
			return unfit("%.200s failed: %v", c.Call, err)
		case err != nil:
			return err
		case json.Unmarshal(value, &got) != nil || !reflect.DeepEqual(got, c.Expected):
			return unfit("%.200s returned %.300s, and the test expects %.300s", c.Call, string(value), plain.Spaced(c.Expected))
		}
	}
	return nil
}

// checkCases refuses tests that a gutted function, which returns the same whatever it is given, would pass.
func (t *Tool) checkCases() error {
	inputs := map[string]bool{}
	for _, c := range t.Cases {
		inputs[plain.Spaced(c.Arguments)] = true
	}
	form := fmt.Sprintf("assert %s(ARGUMENTS) == VALUE", t.Name)
	switch {
	case len(inputs) < LeastTests || len(t.Cases) > mostTests:
		return unfit("the tests assert something of %d different arguments; write %d to %d of the form: %s", len(inputs), LeastTests, mostTests, form)
	case !slices.ContainsFunc(t.Cases, func(c Case) bool { return !reflect.DeepEqual(c.Expected, t.Cases[0].Expected) }):
		return unfit("all tests expect the same value, so a gutted function would pass them; add one that expects another")
	}
	return nil
}
