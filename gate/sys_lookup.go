package gate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/schema"
)

// toolLookup needs no grant, since it only describes tools that are granted.
const toolLookup = "sys_tool_lookup"

const (
	bytesPerToken = 4
	// mostListed leaves room for our own among the 128 tools that OpenAI takes.
	mostListed = 100
)

// show makes each offer a tool. If those would take over a tenth of the window, the model gets their names and toolLookup.
func (p *Pass) show(all *offers, window int) {
	room, bytes := window/10*bytesPerToken, 0
	for _, o := range all.tools {
		tool := p.toolOf(o)
		all.shown = append(all.shown, tool)
		bytes += len(tool.Name) + len(tool.Description) + len(plain.Spaced(tool.Parameters))
	}
	list := listWithin(all.shown, room)
	lookup := syscalls[toolLookup]
	// In a small window, the list could be longer than the few tools that it stands for.
	all.deferred = (bytes > room || len(all.shown) > mostListed) && bytes > 2*(len(list)+len(lookup.about))
	if !all.deferred {
		return
	}
	for i := range all.shown {
		all.shown[i].Unlisted = true
	}
	parameters := schema.Of(lookup.schema([]*adblob.Capability{{}}))
	all.shown = append(all.shown, chat.Tool{Name: toolLookup, Description: lookup.about + "\n" + list, Parameters: parameters})
}

func (p *Pass) toolOf(o offer) chat.Tool {
	tool := chat.Tool{Name: o.name, Description: p.gate.Clean(o.Description), Parameters: o.Schema}
	if text := plain.Spaced(o.Schema); p.gate.Clean(text) != text { // A default may be a secret.
		cleaned, _ := schema.ReadParameters([]byte(p.gate.Clean(text)))
		tool.Parameters = cmp.Or(cleaned, schema.Anything)
	}
	return tool
}

var firstSentence = regexp.MustCompile(`^.{0,100}?\.( |$)|^.{0,100}`)

// listWithin tells as much of each tool as there is room for.
func listWithin(tools []chat.Tool, room int) string {
	var full, summaries, signatures, names []string
	for _, t := range tools {
		summary := ": " + strings.TrimSpace(firstSentence.FindString(plain.Squeeze(t.Description)))
		signature := t.Name + "(" + keysOf(t.Parameters.Tree, false) + ")"
		full = append(full, t.Name+"("+keysOf(t.Parameters.Tree, true)+")"+summary)
		summaries = append(summaries, signature+summary)
		signatures = append(signatures, signature)
		names = append(names, t.Name)
	}
	for _, lines := range [][]string{full, summaries, signatures} {
		if list := strings.Join(lines, "\n"); len(list) <= room {
			return list
		}
	}
	list := strings.Join(names, ", ")
	if len(list) <= room {
		return list
	}
	list = plain.Head(list, room)
	return fmt.Sprintf("%s and %d more", list[:max(0, strings.LastIndex(list, ","))], len(tools)-strings.Count(list, ","))
}

// keysOf outlines an object, as in "path, edits: [{old, new}], dryRun?". A model that has that seldom needs a lookup.
func keysOf(object *jsonschema.Schema, withOptional bool) string {
	var keys []string
	for _, key := range object.PropertyOrder {
		switch {
		case slices.Contains(object.Required, key):
			keys = append(keys, key+shapeOf(object.Properties[key]))
		case withOptional:
			keys = append(keys, key+"?")
		}
	}
	return strings.Join(keys, ", ")
}

func shapeOf(s *jsonschema.Schema) string {
	switch {
	case s == nil:
		return ""
	case len(s.Properties) > 0:
		return ": {" + keysOf(s, false) + "}"
	case s.Items != nil:
		return ": [" + strings.TrimPrefix(shapeOf(s.Items), ": ") + "]"
	}
	return ""
}

type lookup struct {
	Name string `json:"name"`
}

func (*lookup) wellFormed(*Pass) error            { return nil }
func (*lookup) coveredBy(*adblob.Capability) bool { return true }
func (*lookup) withinLimits(*Call) error          { return nil }

func (r *lookup) describe(f audit.Fields) audit.Fields { return f.Text("NAME", r.Name) }

func (r *lookup) run(_ context.Context, c *Call) (string, error) {
	found := c.pass.offers.search(r.Name)
	if len(found) == 0 {
		return "", fault.New(fault.Invalid, "no tool has that name, or those words; choose one from the list")
	}
	var text strings.Builder
	for _, o := range found {
		fmt.Fprintf(&text, "%s: %s\nIts parameters: %s\n\n", o.name, o.Description, plain.Spaced(o.Schema))
	}
	return text.String() + "Now call the tool that you need, by its own name.", nil
}

var word = regexp.MustCompile(`[\pL\d]{3,}`)

// search returns the tool of a name, or else the few that have the most of its words.
func (all *offers) search(query string) []offer {
	const most, mostWords = 3, 32
	if o, found := all.find(query); found && o.down == nil {
		return []offer{o}
	}
	scores := map[string]int{}
	for _, w := range word.FindAllString(strings.ToLower(query), mostWords) {
		for _, o := range all.tools {
			if strings.Contains(strings.ToLower(o.name), w) {
				scores[o.name] += 3
			}
			if strings.Contains(strings.ToLower(o.Description), w) {
				scores[o.name]++
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(all.tools), func(o offer) bool { return scores[o.name] == 0 })
	slices.SortStableFunc(found, func(a, b offer) int { return scores[b.name] - scores[a.name] })
	return found[:min(most, len(found))]
}
