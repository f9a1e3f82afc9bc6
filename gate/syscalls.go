package gate

import (
	"context"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/schema"
)

// defaultMaxSize bounds what a call reads or writes, unless its grant says otherwise.
const defaultMaxSize = 16 << 20

// A syscall is something that a model can call.
type syscall struct {
	about   string // for the model
	effects bool
	reads   bool // its result is text from outside
	params  []param
	request func() request

	// scope tells the model what some grants cover.
	scope func(*Pass, []*adblob.Capability) string
}

type param struct {
	name, kind, about string
	required          bool
	in                func(request) any
}

func field[R request](name, kind, about string, required bool, in func(R) any) param {
	return param{name, kind, about, required, func(r request) any { return in(r.(R)) }}
}

const required, optional = true, false

var syscalls map[string]*syscall

// Some entries refer to the table, so it can't be a plain value.
func init() {
	syscalls = map[string]*syscall{
		adblob.HTTPGet: {
			about: "Fetch a web page and return its text.", reads: true, request: func() request { return &get{} }, scope: hostScope,
			params: []param{
				field("url", "string", "The page's full URL.", required, func(r *get) any { return &r.URL }),
				field("timeout_ms", "integer", "How long to wait.", optional, func(r *get) any { return &r.TimeoutMS }),
			},
		},
		adblob.FileRead: {
			about: "Read a text file.", reads: true, request: func() request { return &read{place: place{syscall: adblob.FileRead}} }, scope: pathScope,
			params: []param{field("path", "string", "The file's absolute path.", required, func(r *read) any { return &r.Path })},
		},
		adblob.FileList: {
			about: "List the files in a folder.", reads: true, request: func() request { return &list{place{syscall: adblob.FileList}} }, scope: pathScope,
			params: []param{field("path", "string", "The folder's absolute path.", optional, func(r *list) any { return &r.Path })},
		},
		adblob.FileWrite: {
			about: "Create a text file, or replace one.", effects: true, request: func() request { return &write{place: place{syscall: adblob.FileWrite}} }, scope: pathScope,
			params: []param{
				field("path", "string", "The file's absolute path.", required, func(r *write) any { return &r.Path }),
				field("content", "string", "All of its text.", required, func(r *write) any { return &r.Content }),
			},
		},
		adblob.Exec: {
			about: "Run a command, without a shell, and return its output.", effects: true, reads: true, request: func() request { return &command{} }, scope: commandScope,
			params: []param{field("argv", "array", "The program and each of its arguments.", required, func(r *command) any { return &r.Argv })},
		},
		adblob.AgentAsk: {
			about: "Ask another agent, and return its answer.", effects: true, reads: true, request: func() request { return &ask{} }, scope: agentScope,
			params: []param{
				field("agent", "string", "Its name.", required, func(r *ask) any { return &r.Agent }),
				field("prompt", "string", "What to ask, with all that it needs to know.", required, func(r *ask) any { return &r.Prompt }),
			},
		},
		adblob.MCPCall: {
			about: "Use one of these tools.", effects: true, reads: true, request: func() request { return &toolCall{} }, scope: offerScope,
			params: []param{
				field("tool", "string", "Its name.", required, func(r *toolCall) any { return &r.Tool }),
				field("arguments", "object", "Its arguments.", optional, func(r *toolCall) any { return &r.Arguments }),
			},
		},
		adblob.ToolCreate: {
			about: "Make a new tool out of a Python function, for a job that you do again and again.", effects: true, request: func() request { return &create{} }, scope: createScope,
			params: []param{
				field("name", "string", "The function's name.", required, func(r *create) any { return &r.Name }),
				field("source", "string", "Python that defines it, with type hints and a docstring. Only the standard library.", required, func(r *create) any { return &r.Source }),
				field("tests", "array", "At least three, each like: assert name(arguments) == value", required, func(r *create) any { return &r.Tests }),
			},
		},
		toolLookup: {
			about:   "Get the description and all parameters of a tool. You also have these tools, and call each by its own name:",
			request: func() request { return &lookup{} }, scope: offerScope,
			params: []param{field("name", "string", "The tool's name, or words for what it does.", required, func(r *lookup) any { return &r.Name })},
		},
		readMore: {
			about: "Read on in a result that was cut.", request: func() request { return &more{} }, scope: func(*Pass, []*adblob.Capability) string { return "" },
			params: []param{
				field("result", "string", "The result's name.", required, func(r *more) any { return &r.Result }),
				field("offset", "integer", "The byte to begin at.", required, func(r *more) any { return &r.Offset }),
			},
		},
	}
}

// IsSyscall reports whether a name that a model wrote is one of ours.
func IsSyscall(name string) bool {
	return name == adblob.Think || name == ToolCall || syscalls[name] != nil
}

// Tools returns the grants as a model with a window of so many tokens sees them. The first
// call starts the granted MCP servers, and a later one follows their changes. No call may be running.
func (p *Pass) Tools(ctx context.Context, window int) []chat.Tool {
	if p.offers.byName == nil || p.offers.changes != p.serverChanges() {
		p.offers = p.gatherOffers(ctx)
		p.show(p.offers, window)
		p.tools = nil
		for _, name := range p.granted() {
			if name != adblob.MCPCall {
				p.tools = append(p.tools, p.tool(name))
			}
		}
	}
	tools := slices.Concat(p.tools, p.offers.shown, p.made.all())
	if p.held.any() {
		return append(tools, p.tool(readMore))
	}
	return tools
}

func (p *Pass) tool(name string) chat.Tool {
	s, grants := syscalls[name], p.grants(name)
	description := s.about + " " + s.scope(p, grants)
	return chat.Tool{Name: name, Description: description, Parameters: schema.Of(s.schema(grants)), Unlisted: name == readMore}
}

// schema has the params that any of the grants lets a model set.
func (s *syscall) schema(grants []*adblob.Capability) *jsonschema.Schema {
	object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, p := range s.params {
		if !slices.ContainsFunc(grants, func(grant *adblob.Capability) bool { return maySet(grant, p.name) }) {
			continue
		}
		value := &jsonschema.Schema{Type: p.kind, Description: p.about}
		if p.kind == "array" {
			value.Items = &jsonschema.Schema{Type: "string"}
		}
		object.Properties[p.name] = value
		object.PropertyOrder = append(object.PropertyOrder, p.name)
		if p.required {
			object.Required = append(object.Required, p.name)
		}
	}
	return object
}

// gathered returns what all of some grants list in one field, each once.
func gathered(grants []*adblob.Capability, field func(*adblob.Capability) []string) (all []string) {
	for _, grant := range grants {
		for _, item := range field(grant) {
			if !slices.Contains(all, item) {
				all = append(all, item)
			}
		}
	}
	return all
}
