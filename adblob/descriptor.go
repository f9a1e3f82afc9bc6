// Package adblob is the agent descriptor: its YAML, its checks and its blob.
// Both readers take untrusted bytes, and give only descriptors that pass Check.
package adblob

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// MaxSize is the most bytes of a descriptor, as YAML with its aliases expanded or as a blob.
const MaxSize = 4 << 20

// Descriptor says what an agent is and may do. The JSON names are those of the
// YAML, and are stored in blobs. A zero number means the default.
type Descriptor struct {
	Metadata Metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
}

// Metadata names an agent.
type Metadata struct {
	Name    string `json:"name" jsonschema:"Letters, digits, _, - and ."`
	Version string `json:"version,omitempty"`
	Author  string `json:"author,omitempty"`
	Group   string `json:"group,omitempty" jsonschema:"A group of the configuration to share the agent with"`
}

// Spec is an agent's behaviour.
type Spec struct {
	Capabilities []Capability    `json:"capabilities" jsonschema:"All that the agent may do"`
	Resources    Resources       `json:"resources,omitzero"`
	Context      Context         `json:"context,omitzero"`
	Model        string          `json:"model,omitempty" jsonschema:"default, or a name from the configuration"`
	Priority     int             `json:"priority,omitempty" jsonschema:"-10 to 10; higher goes first"`
	QuantumNS    uint64          `json:"quantum_ns,omitempty" jsonschema:"The longest step of the engine while it runs"`
	Isolate      bool            `json:"isolate,omitempty" jsonschema:"A llama.cpp context of its own"`
	Sampling     Sampling        `json:"sampling,omitzero"`
	ToolUse      ToolUse         `json:"tool_use,omitzero"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty" jsonschema:"The answer is JSON of this schema, or the turn fails"`
	Learn        *Learn          `json:"learn,omitempty"`
}

// Capability grants one syscall.
type Capability struct {
	Syscall string            `json:"syscall,omitempty"`
	Params  []string          `json:"params,omitzero" jsonschema:"What the model may set; default all"` // nil for all
	Limits  map[string]uint64 `json:"limits,omitempty"`

	Hosts    []string   `json:"hosts,omitzero" jsonschema:"That may be reached; default any public one"`
	Paths    []string   `json:"paths,omitzero" jsonschema:"Absolute folders or files"`
	Commands [][]string `json:"commands,omitzero" jsonschema:"Patterns of argv: * is one argument, a last ** the rest"`
	ReadOnly bool       `json:"read_only,omitempty" jsonschema:"The command can't write to its paths"`
	Network  bool       `json:"network,omitempty" jsonschema:"The command gets an HTTP proxy"`
	Secrets  []string   `json:"secrets,omitzero" jsonschema:"Names from the configuration, given as variables"`
	Agents   []string   `json:"agents,omitzero" jsonschema:"That may be asked"`
	Server   string     `json:"server,omitempty" jsonschema:"An MCP server of the configuration"`
	Tools    []string   `json:"tools,omitzero" jsonschema:"Of that server; default all"`
	Approve  bool       `json:"approve,omitempty" jsonschema:"A person decides each one"`
	Trusted  bool       `json:"trusted,omitempty" jsonschema:"Lessons drawn from its results need no approval"`
}

// Resources bound what an agent uses.
type Resources struct {
	CPUTimeNS      uint64 `json:"cpu_time_ns,omitempty" jsonschema:"CPU of its commands in a turn"`
	RAMMB          uint64 `json:"ram_mb,omitempty" jsonschema:"Memory of its commands"`
	GPUMemMB       uint64 `json:"gpu_mem_mb,omitempty" jsonschema:"Its KV cache, on any device"`
	NetworkQuotaMB uint64 `json:"network_quota_mb,omitempty" jsonschema:"Sent and received"`
	Tokens         uint64 `json:"tokens,omitempty" jsonschema:"Read and written"`
	Period         string `json:"period,omitempty" jsonschema:"When tokens and network start again, such as 24h"`
	MaxSteps       uint64 `json:"max_steps,omitempty" jsonschema:"Thinks in a turn; default 16"`
	TurnTimeoutMS  uint64 `json:"turn_timeout_ms,omitempty"`
}

// Context is what an agent knows before any prompt.
type Context struct {
	SystemPrompt  string   `json:"system_prompt,omitempty"`
	InitialMemory []string `json:"initial_memory,omitempty" jsonschema:"What it knows from the start"`
	History       string   `json:"history,omitempty" jsonschema:"With none, every turn starts fresh"`
}

// Sampling overrides the model's advice. Zero is a value here, so nil is the default.
type Sampling struct {
	Temperature      *float64 `json:"temperature,omitempty"`
	TopP             *float64 `json:"top_p,omitempty"`
	TopK             *int     `json:"top_k,omitempty"`
	MinP             *float64 `json:"min_p,omitempty" jsonschema:"Leaves out tokens under this share of the likeliest"`
	PresencePenalty  float64  `json:"presence_penalty,omitempty" jsonschema:"-2 to 2; for each token that the reply has"`
	FrequencyPenalty float64  `json:"frequency_penalty,omitempty" jsonschema:"-2 to 2; for each time that it has it"`
	Stop             []string `json:"stop,omitempty" jsonschema:"Texts at which an answer ends"`
	Seed             *int     `json:"seed,omitempty"`
	Unconstrained    bool     `json:"unconstrained,omitempty" jsonschema:"No grammar, and no end for repeating itself"`
	IgnoreEOS        bool     `json:"ignore_eos,omitempty" jsonschema:"Go on to max_tokens"`
	ReasoningTokens  *int     `json:"reasoning_tokens,omitempty" jsonschema:"Default: half of max_tokens"`
}

// ToolUse bounds how many calls a model makes.
type ToolUse struct {
	MinCalls    uint64 `json:"min_calls,omitempty" jsonschema:"Before it may answer"`
	MaxParallel uint64 `json:"max_parallel,omitempty" jsonschema:"Calls in a step; default 8"`
}

// Learn turns learning on.
type Learn struct {
	Lessons bool     `json:"lessons,omitempty" jsonschema:"Draw lessons from failures, and use them"`
	Check   []string `json:"check,omitempty" jsonschema:"A granted command that judges each answer"`
	Retries int      `json:"retries,omitempty" jsonschema:"How often a failed answer is sent back"`

	Model     string   `json:"model,omitempty" jsonschema:"That reflects"`
	Threshold *float64 `json:"threshold,omitempty" jsonschema:"The similarity from which a prompt gets a lesson"`
	Approve   bool     `json:"approve,omitempty" jsonschema:"Every lesson, and not only those from outside text"`
	NoTrial   bool     `json:"no_trial,omitempty" jsonschema:"Don't replay turns to try a lesson"`
}

// Grants reports whether any capability is of a syscall.
func (d *Descriptor) Grants(syscall string) bool {
	return slices.ContainsFunc(d.Spec.Capabilities, func(c Capability) bool { return c.Syscall == syscall })
}

// Learning returns the learn field, which is all zero if it was left out.
func (d *Descriptor) Learning() Learn { return *cmp.Or(d.Spec.Learn, &Learn{}) }

// KeepsHistory reports whether an agent's turns form a conversation.
func (d *Descriptor) KeepsHistory() bool { return d.Spec.Context.History != "none" }

// Read takes a blob, YAML or JSON. Each of more is a further check, whose Problem gets its line.
func Read(data []byte, more ...func(*Descriptor) *Problem) (*Descriptor, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the descriptor is over the limit of %d bytes", MaxSize)
	}
	var d *Descriptor
	var lines lineIndex
	var err error
	if len(data) > 0 && bytes.HasPrefix(magic[:], data[:min(len(data), len(magic))]) {
		d, err = decodeBlob(data)
	} else {
		d, lines, err = decodeYAML(data)
	}
	if err != nil {
		return nil, err
	}
	for _, check := range append([]func(*Descriptor) *Problem{(*Descriptor).Check}, more...) {
		if problem := check(d); problem != nil {
			problem.Line = lines.find(problem.Path)
			return nil, problem
		}
	}
	if size := len(d.Blob()); size > MaxSize {
		return nil, fmt.Errorf("the descriptor compiles to %d bytes, over the limit of %d", size, MaxSize)
	}
	return d, nil
}
