package schema

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// These bound how far references are written out, since each level of them can double a schema.
const mostInlinedBytes, mostInlinedLevels = 64 << 10, 16

// The keywords under which there are further schemas: one, a list of them, or one for each name.
var (
	singleKeywords = []string{"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"}
	listKeywords   = []string{"anyOf", "oneOf", "allOf", "prefixItems"}
	namedKeywords  = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}

	annotations = []string{"title", "description", "default", "examples", "deprecated"}
)

// A normalizer rewrites a schema in one dialect, and writes its references out, since chat templates and some servers drop them.
type normalizer struct {
	root    json.RawMessage
	within  []string // the references that are being written out
	inlined int      // bytes
	kept    []string // the references that can't be, each of which becomes one of $defs
	foreign bool     // Some reference is not a pointer into the schema, so none may be moved.
}

func normalize(text json.RawMessage) json.RawMessage {
	n := &normalizer{root: text, within: []string{"#"}}
	root, isObject := readObject(n.schema(text))
	if !isObject {
		return text
	}
	var definitions object
	for i := 0; i < len(n.kept); i++ { // Each may bring more.
		n.within = []string{"#", n.kept[i]}
		definitions.set(n.nameOf(n.kept[i]), n.schema(n.find(n.kept[i])))
	}
	if n.foreign {
		return (&normalizer{foreign: true}).schema(text)
	}
	if definitions != nil {
		root.set("$defs", definitions.text())
	}
	return root.text()
}

func (n *normalizer) schema(text json.RawMessage) json.RawMessage {
	s, isObject := readObject(text)
	if !isObject {
		return text
	}
	s.modernize()
	if n.root != nil {
		s.remove("$defs")
		s.remove("definitions")
	}
	for i, m := range s {
		switch {
		case slices.Contains(singleKeywords, m.key):
			s[i].value = n.schema(m.value)
		case slices.Contains(listKeywords, m.key):
			s[i].value = mapItems(m.value, func(_ int, item json.RawMessage) json.RawMessage { return n.schema(item) })
		case slices.Contains(namedKeywords, m.key):
			s[i].value = n.eachNamed(m.value)
		}
	}
	s = n.writeOut(s)
	// Pydantic 1 and zod wrap a reference so, since older drafts let it have no description.
	var only []json.RawMessage
	if json.Unmarshal(s.get("allOf"), &only) == nil && len(only) == 1 {
		s = s.merged("allOf", only[0])
	}
	return s.withNull().text()
}

func (n *normalizer) eachNamed(text json.RawMessage) json.RawMessage {
	named, isObject := readObject(text)
	if !isObject {
		return text
	}
	for i := range named {
		named[i].value = n.schema(named[i].value)
	}
	return named.text()
}

// modernize rewrites the keywords of older drafts and of OpenAPI.
func (s *object) modernize() {
	s.remove("$schema")
	*s = slices.DeleteFunc(*s, func(m member) bool {
		isUnset := string(m.value) == "null" && m.key != "const" && m.key != "default"
		return isUnset || m.key == "properties" && string(m.value) == "[]" // PHP writes an empty object so.
	})
	if items := s.get("items"); items != nil && items[0] == '[' {
		s.rename("items", "prefixItems")
		s.rename("additionalItems", "items")
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		switch string(s.get(exclusive)) {
		case "true":
			s.remove(exclusive)
			s.rename(bound, exclusive)
		case "false":
			s.remove(exclusive)
		}
	}
}

// withNull rewrites OpenAPI's nullable.
func (s object) withNull() object {
	if string(s.get("nullable")) != "true" {
		return s
	}
	s.remove("nullable")
	if kind := s.get("type"); kind != nil && kind[0] == '"' && s.get("enum") == nil {
		s.set("type", fmt.Appendf(nil, `[%s,"null"]`, kind))
		return s
	}
	return object{{"anyOf", fmt.Appendf(nil, `[%s,{"type":"null"}]`, s.text())}}
}

// writeOut replaces a schema's reference by what it refers to, unless that would never end.
func (n *normalizer) writeOut(s object) object {
	var ref string
	if json.Unmarshal(s.get("$ref"), &ref) != nil || ref == "#" || n.foreign {
		return s
	}
	target := n.find(ref)
	if target == nil {
		n.foreign = true
		return s
	}
	if !slices.Contains(n.within, ref) && n.inlined < mostInlinedBytes && len(n.within) < mostInlinedLevels {
		n.inlined += len(target)
		n.within = append(n.within, ref)
		s = s.merged("$ref", n.schema(target))
		n.within = n.within[:len(n.within)-1]
	}
	if string(s.get("$ref")) == string(quoted(ref)) {
		s.set("$ref", quoted("#/$defs/"+n.nameOf(ref)))
	}
	return s
}

// nameOf returns a reference's name among the $defs.
func (n *normalizer) nameOf(ref string) string {
	if !slices.Contains(n.kept, ref) {
		n.kept = append(n.kept, ref)
	}
	if dir, name := path.Split(ref); dir == "#/$defs/" && !strings.ContainsAny(name, "~%") {
		return name
	}
	return fmt.Sprint("ref.", slices.Index(n.kept, ref))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// find returns what a JSON pointer leads to, or nil.
func (n *normalizer) find(ref string) json.RawMessage {
	pointer, err := url.PathUnescape(ref)
	if err != nil || !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	found := n.root
	for step := range strings.SplitSeq(pointer[2:], "/") {
		var items []json.RawMessage
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(found, &items) == nil && 0 <= i && i < len(items) {
			found = items[i]
			continue
		}
		members, _ := readObject(found)
		found = members.get(pointerEscapes.Replace(step))
	}
	return found
}

// merged returns a schema with another's keywords in place of one of its own, or as it is if that would lose a rule.
func (s object) merged(keyword string, text json.RawMessage) object {
	other, isObject := readObject(text)
	if !isObject {
		return s
	}
	for _, m := range s {
		if m.key == keyword {
			continue
		}
		clashes := other.get(m.key) != nil && !slices.Contains(annotations, m.key)
		if clashes || m.key == "properties" || m.key == "additionalProperties" {
			return s
		}
		other.set(m.key, m.value)
	}
	return other
}
