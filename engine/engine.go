// Package engine runs llama.cpp in a supervised child process. The child only
// executes: it runs the batch that it is given, samples, and moves cache cells
// when told to. Every token is held by the caller, so a child that dies costs
// nothing but time.
//
// This file is the vocabulary of both sides; engine/llama is the child.
package engine

import (
	"time"
)

// Version is the llama.cpp release that the yzma in go.mod binds, and whose
// structures engine/kernels mirrors. Its digests are in engine/install.
const Version = "0.9.0"

// Token is an index into a model's vocabulary.
type Token = int32

// CommonPrefix returns how many tokens two contexts begin with alike.
func CommonPrefix[T comparable](a, b []T) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

// Config says what to run.
type Config struct {
	Library string // folder of llama.cpp's libraries
	Model   string // GGUF file
	SwapDir string // where pages are spilled; emptied at each start
	Cells   int    // tokens that the cache holds; 0 sizes it from free memory
	Threads int    // that compute on the CPU; 0 is one for each core

	Devices   []string // the UUIDs of the NVIDIA GPUs to run on; nil for all
	NoStreams string   // why pages must move by llama.cpp's own save and restore, if they must

	// PlainKernels leaves all computing to ggml, for comparisons with engine/kernels.
	PlainKernels bool
}

// Info describes a loaded model.
type Info struct {
	Name       string
	Build      string // llama.cpp's version and CPU features
	Device     string
	GPU        bool
	Threads    int
	CanAbort   bool     // whether a batch can be given up halfway
	Kernels    string   // what engine/kernels computes in place of ggml
	Sampling   Sampling // the model's advice
	Vocabulary Vocabulary
	Capacity   Capacity
	Costs      Costs
	Switching  Switching
}

// Vocabulary is what is needed to turn conversations into tokens and back.
type Vocabulary struct {
	Pieces   []string // each token's bytes
	Control  []Token  // markup that is never text
	Added    []Token  // matched whole by the tokenizer: some are markup, some are text
	Ends     []Token  // end an answer
	BOS, EOS Token    // negative if absent
	AddBOS   bool
	Template string
}

// Capacity bounds what a step may ask for. Exceeding it kills the child.
type Capacity struct {
	Window     int // tokens of one sequence
	Cells      int // tokens of all sequences, shared ones counted once
	Sequences  int
	Batch      int // tokens of a step
	Outputs    int // samples of a step
	CellBytes  int
	StateBytes int // of each sequence, whatever its length

	// TipOnly is set for recurrent and hybrid models, whose state sums up the past:
	// a sequence can be copied, saved or dropped only whole.
	TipOnly bool

	// Sliding is the window of a model that has one and is not TipOnly. llama.cpp saves only
	// the cells within it, so a page must not reach across a position that is a multiple of it.
	Sliding int
}

// Isolated returns the capacity of a context for one agent alone.
func (c Capacity) Isolated(cells int) Capacity {
	c.Cells, c.Batch = cells, min(c.Batch, cells)
	c.Sequences, c.Outputs = min(c.Sequences, 7), min(c.Outputs, 32)
	return c
}

// Costs are first measurements of a step's time. Reading the weights and computing overlap, so a few
// tokens cost what one does. The hypotenuse of the two times fits what a step takes within a tenth.
type Costs struct {
	Step   time.Duration // reading the weights
	Token  time.Duration // computing each token
	Output time.Duration // and each token that is sampled from
}

// A Step is the engine's unit of work: the ops in order, then the spans as one batch.
type Step struct {
	ID      uint64 // from 1, rising
	Ops     []Op
	Context uint64 // of the spans: 0 for the shared one, or one that was opened
	Spans   []Span
}

// An Op changes the cache. It covers positions From up to To, or to the end if To is negative.
type Op struct {
	Kind     OpKind
	Context  uint64
	Seq      int
	Source   int
	From, To int
	Page     uint64

	// For Save: whose stream moves the page, whether to its pool, and that pool's limit unless it is 0.
	Agent     uint64
	OnGPU     bool
	PoolBytes int
}

// OpKind says what an Op does.
type OpKind uint8

// The kinds of Op.
const (
	Drop    OpKind = iota // remove cells from Seq
	Copy                  // let Seq share Source's cells
	Save                  // copy Seq's cells to Page, in RAM or on the GPU
	Restore               // add Page's cells to Seq; the whole page must fit the cache
	Spill                 // move Page to disk
	Free                  // forget Page
	Unload                // move Page from the GPU to RAM
	Open                  // make Context, with a capacity of Isolated(To); no more of the step may use it
	Close                 // free Context
)

// A Span appends tokens to a sequence, and samples after each of the last Outputs
// of them. Those after the first such are guesses: sampling stops at one that
// proves wrong, and the caller drops its cells.
type Span struct {
	Seq, Pos   int
	Tokens     []Token
	Outputs    int
	Sampling   Sampling
	WantLogits bool // of the first output

	// Written is the reply up to the first output, if there are penalties.
	Written []Token
}

// Sampling picks a token. The pick depends only on the logits, Seed, position and what was written,
// so neither guessing nor a restart changes an answer.
type Sampling struct {
	Temperature float64
	TopP        float64
	TopK        int
	MinP        float64
	Penalties   Penalties
	Seed        uint64
	IgnoreEnd   bool
}

// Penalties make the tokens that a reply already has less likely. The zero value is none.
type Penalties struct {
	Presence  float64 // is taken from the logit of each
	Frequency float64 // is taken once for each time
	Repeat    float64 // divides the logits of the last few, as some models advise
}

// Mask is a set of tokens.
type Mask []byte

// NewMask returns an empty set, for a vocabulary of that size.
func NewMask(size int) Mask { return make(Mask, (size+7)/8) }

// Add puts a token in the set.
func (m Mask) Add(token Token) { m[token/8] |= 1 << (token % 8) }

// Has reports whether a token is in the set.
func (m Mask) Has(token Token) bool { return m[token/8]&(1<<(token%8)) != 0 }

// A Repick samples an output of the last step again, from fewer tokens. Masking
// the vocabulary is slow, so it is done only when the first pick proves unfit.
type Repick struct {
	Span, Output int
	Allowed      Mask
}

// A Sequence is one of a context's.
type Sequence struct {
	Context uint64
	Seq     int
}

// Result is the outcome of a Step.
type Result struct {
	Sampled   [][]Token   // by span
	Logits    [][]float32 // by span, if any wanted them
	Aborted   bool        // the ops were done, and the spans were not
	LostPages []uint64    // could not be saved, spilled or read
	Damaged   []Sequence  // lack the cells of such a page, until they are emptied; a batch with one is aborted
	InRAM     []uint64    // pages for which the GPU had no room
	Refused   string      // why Open failed
	Switches  Switches
	OpsTime   time.Duration
	BatchTime time.Duration
}
