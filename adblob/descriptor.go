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
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Author  string `json:"author,omitempty"`
	Group   string `json:"group,omitempty"`
}

// Spec is an agent's behaviour.
type Spec struct {
	Capabilities []Capability    `json:"capabilities"`
	Resources    Resources       `json:"resources,omitzero"`
	Context      Context         `json:"context,omitzero"`
	Model        string          `json:"model,omitempty"`
	Priority     int             `json:"priority,omitempty"`
	QuantumNS    uint64          `json:"quantum_ns,omitempty"`
	Isolate      bool            `json:"isolate,omitempty"`
	Sampling     Sampling        `json:"sampling,omitzero"`
	ToolUse      ToolUse         `json:"tool_use,omitzero"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	Learn        *Learn          `json:"learn,omitempty"`
}

// Capability grants one syscall.
type Capability struct {
	Syscall string            `json:"syscall,omitempty"`
	Params  []string          `json:"params,omitzero"` // what the model may set; nil for all
	Limits  map[string]uint64 `json:"limits,omitempty"`

	Hosts    []string   `json:"hosts,omitzero"`
	Paths    []string   `json:"paths,omitzero"`
	Commands [][]string `json:"commands,omitzero"`
	ReadOnly bool       `json:"read_only,omitempty"`
	Network  bool       `json:"network,omitempty"`
	Secrets  []string   `json:"secrets,omitzero"`
	Agents   []string   `json:"agents,omitzero"`
	Server   string     `json:"server,omitempty"`
	Tools    []string   `json:"tools,omitzero"`
	Approve  bool       `json:"approve,omitempty"`
	Trusted  bool       `json:"trusted,omitempty"`
}

// Resources bound what an agent uses.
type Resources struct {
	CPUTimeNS      uint64 `json:"cpu_time_ns,omitempty"`
	RAMMB          uint64 `json:"ram_mb,omitempty"`
	GPUMemMB       uint64 `json:"gpu_mem_mb,omitempty"`
	NetworkQuotaMB uint64 `json:"network_quota_mb,omitempty"`
	Tokens         uint64 `json:"tokens,omitempty"`
	Period         string `json:"period,omitempty"`
	MaxSteps       uint64 `json:"max_steps,omitempty"`
	TurnTimeoutMS  uint64 `json:"turn_timeout_ms,omitempty"`
}

// Context is what an agent knows before any prompt.
type Context struct {
	SystemPrompt  string   `json:"system_prompt,omitempty"`
	InitialMemory []string `json:"initial_memory,omitempty"`
	History       string   `json:"history,omitempty"`
}

// Sampling overrides the model's advice. Zero is a value here, so nil is the default.
type Sampling struct {
	Temperature     *float64 `json:"temperature,omitempty"`
	TopP            *float64 `json:"top_p,omitempty"`
	TopK            *int     `json:"top_k,omitempty"`
	Seed            *int     `json:"seed,omitempty"`
	Unconstrained   bool     `json:"unconstrained,omitempty"`
	IgnoreEOS       bool     `json:"ignore_eos,omitempty"`
	ReasoningTokens *int     `json:"reasoning_tokens,omitempty"`
}

// ToolUse steers how a model calls.
type ToolUse struct {
	MinCalls    uint64 `json:"min_calls,omitempty"`
	MaxParallel uint64 `json:"max_parallel,omitempty"`
}

// Learn turns learning on.
type Learn struct {
	Lessons bool     `json:"lessons,omitempty"`
	Check   []string `json:"check,omitempty"`
	Retries int      `json:"retries,omitempty"`

	Model     string   `json:"model,omitempty"` // that reflects
	Threshold *float64 `json:"threshold,omitempty"`
	Approve   bool     `json:"approve,omitempty"` // every lesson, and not only those from outside text
	NoTrial   bool     `json:"no_trial,omitempty"`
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
