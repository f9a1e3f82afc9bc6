package grammar

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// JSON matches values of a schema, spaced as chat templates write them. A keyword that it
// doesn't know, such as not or multipleOf, allows more than it should, so validate the result.
func (g *Grammar) JSON(s *jsonschema.Schema) *Rule { return g.scope(s).value(s) }

// A scope is a schema that references start from.
type scope struct {
	*Grammar
	root *jsonschema.Schema
	refs map[string]*Rule
}

func (g *Grammar) scope(root *jsonschema.Schema) *scope { return &scope{g, root, map[string]*Rule{}} }

func (c *scope) value(s *jsonschema.Schema) *Rule {
	var options []*Rule
	switch {
	case s == nil:
		return c.anyValue()
	case isFalse(s):
		return nil
	case s.Const != nil:
		return c.Text(plain.Spaced(*s.Const))
	case s.Enum != nil:
		for _, value := range s.Enum {
			options = append(options, c.Text(plain.Spaced(value)))
		}
	case s.Ref != "":
		return c.reference(s.Ref)
	case s.Properties == nil && s.AnyOf != nil, s.Properties == nil && s.OneOf != nil:
		for _, option := range slices.Concat(s.AnyOf, s.OneOf) {
			options = append(options, c.value(option))
		}
	case s.Properties == nil && len(s.AllOf) == 1:
		return c.value(s.AllOf[0])
	case schema.NamedTypes(s) == nil:
		return c.anyValue()
	default:
		for _, name := range schema.NamedTypes(s) {
			options = append(options, c.typed(name, s))
		}
	}
	return c.Or(options...)
}

func (g *Grammar) anyValue() *Rule {
	if g.value == nil {
		g.value = g.Later(func() *Rule {
			return g.JSON(&jsonschema.Schema{Types: schema.TypeNames})
		})
	}
	return g.value
}

func (c *scope) reference(ref string) *Rule {
	if c.refs[ref] == nil {
		target := cmp.Or(c.root.Defs[strings.TrimPrefix(ref, "#/$defs/")], c.root.Definitions[strings.TrimPrefix(ref, "#/definitions/")])
		if ref == "#" {
			target = c.root
		}
		c.refs[ref] = c.Later(func() *Rule { return c.value(target) })
	}
	return c.refs[ref]
}

func (c *scope) typed(name string, s *jsonschema.Schema) *Rule {
	switch name {
	case "object":
		return c.Seq(c.Text("{"), c.members(s), c.Text("}"))
	case "array":
		return c.Seq(c.Text("["), c.items(s), c.Text("]"))
	case "string":
		return c.Seq(c.Text(`"`), c.characters(s), c.Text(`"`))
	case "integer":
		return c.integer(s)
	case "number":
		return c.number(s)
	case "boolean":
		return c.Or(c.Text("true"), c.Text("false"))
	}
	return c.Text("null")
}

// isFalse reports whether a schema was written as false, which allows nothing.
func isFalse(s *jsonschema.Schema) bool {
	return s != nil && s.Not != nil && reflect.ValueOf(*s.Not).IsZero()
}

// members allows keys that a schema doesn't list only if it lists none, or says that there may be others.
func (c *scope) members(s *jsonschema.Schema) *Rule {
	key := c.typed("string", cmp.Or(s.PropertyNames, &jsonschema.Schema{}))
	value := c.value(s.AdditionalProperties)
	if s.PatternProperties != nil {
		value = c.anyValue()
	}
	other := c.Seq(key, c.Text(": "), value)
	others := c.Repeat(c.Seq(c.Text(", "), other), 0, Unbounded)
	if len(s.Properties)+len(s.Required) == 0 {
		return c.Maybe(c.Seq(other, others))
	}
	listed := c.fields(s)
	if s.AdditionalProperties != nil || s.PatternProperties != nil {
		listed = c.Seq(listed, others)
	}
	if len(s.Required) == 0 {
		return c.Maybe(listed)
	}
	return listed
}

// fields matches one or more of an object's properties, in the order that the schema's author wrote them.
func (c *scope) fields(s *jsonschema.Schema) *Rule {
	var names []string
	for _, name := range slices.Concat(s.PropertyOrder, s.Required, slices.Sorted(maps.Keys(s.Properties))) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var first *Rule // from here on, with none written yet
	rest := c.empty // from here on, after one
	for _, name := range slices.Backward(names) {
		this := c.Seq(c.Text(plain.Spaced(name)+": "), c.value(s.Properties[name]))
		if next := c.Seq(c.Text(", "), this); slices.Contains(s.Required, name) {
			first, rest = c.Seq(this, rest), c.Seq(next, rest)
		} else {
			first, rest = c.Or(c.Seq(this, rest), first), c.Seq(c.Maybe(next), rest)
		}
	}
	return first
}

func (c *scope) items(s *jsonschema.Schema) *Rule {
	least, most := bounds(s.MinItems, s.MaxItems)
	listed, other := slices.Clone(s.PrefixItems), s.Items
	if len(listed) == 0 {
		listed = append(listed, other)
	}
	rest := c.empty
	if most == Unbounded || most > len(listed) {
		rest = c.Repeat(c.Seq(c.Text(", "), c.value(other)), least-len(listed), fewer(most, len(listed)))
	} else {
		listed = listed[:most]
	}
	for i, item := range slices.Backward(listed) {
		if rest = c.Seq(c.value(item), rest); i > 0 {
			rest = c.Seq(c.Text(", "), rest)
		}
		if i >= least {
			rest = c.Maybe(rest)
		}
	}
	return rest
}

func bounds(least, most *int) (int, int) {
	return *cmp.Or(least, new(0)), max(*cmp.Or(most, new(Unbounded)), Unbounded)
}
