package kernels

import (
	"math"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/cpu"
)

// What hook_amd64.s needs to pass only some nodes on to Go: a callback for each
// of a graph's thousand nodes would cost a twentieth of a token's time.
//
//nolint:unused // the linter reads no assembly
var (
	filterAddress, visitAddress   uintptr
	opFlash, opMultiply, opCustom int32
	leastTokens                   = math.MaxInt
)

var multiplied bool

// MultiplyFrom has batches of at least so many tokens multiplied here, in graphs built
// from now on. Unpacking pays only over many tokens, and how many depends on the CPU.
func MultiplyFrom(tokens int) { leastTokens = tokens }

// Multiplied reports whether any weights have been multiplied here.
func Multiplied() bool { return multiplied }

// Callback returns a value for llama.cpp's cb_eval, or 0 if the CPU lacks AVX2.
// ggmlBase is the path of libggml-base. Call it once, for a context on the CPU.
func Callback(ggmlBase string) (uintptr, error) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return 0, nil
	}
	lib, err := purego.Dlopen(ggmlBase, purego.RTLD_NOW)
	if err != nil {
		return 0, err
	}
	var opName func(op int32) string
	purego.RegisterLibFunc(&opName, lib, "ggml_op_name")
	for name, op := range map[string]*int32{"FLASH_ATTN_EXT": &opFlash, "MUL_MAT": &opMultiply, "CUSTOM": &opCustom} {
		for opName(*op) != name {
			*op++
		}
	}

	g := &graph{plans: map[*tensor][]tile{}}
	attend, multiply := customOp(g.compute), customOp(multiplyWeights)
	visitAddress = purego.NewCallback(func(node *tensor) uintptr {
		switch {
		case node.op == opFlash && node.plainAttention():
			node.makeCustom(opCustom, attend)
		case node.op == opMultiply && node.plainQ8():
			node.makeCustom(opCustom, multiply)
			multiplied = true
		}
		g.forgetPlans()
		return 0
	})
	return filterAddress, nil
}

func customOp(compute func(node *tensor, thread, threads int)) uintptr {
	return purego.NewCallback(func(node *tensor, thread, threads int32, _ uintptr) {
		compute(node, int(thread), int(threads))
	})
}

// graph is what the threads of one evaluation share.
type graph struct {
	mu       sync.Mutex
	plans    map[*tensor][]tile // by mask: every layer with that mask follows the same plan
	planner  planner
	current  *product
	joined   int
	partials []float32
	workers  []*worker
}

// forgetPlans is called before each evaluation, which comes with new masks.
func (g *graph) forgetPlans() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.plans)
}

// compute is called for a node by each of ggml's threads.
func (g *graph) compute(node *tensor, thread, threads int) {
	p, w := g.join(node, thread, threads)
	p.work(w)
}

func (g *graph) join(node *tensor, thread, threads int) (*product, *worker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.joined == 0 {
		o := node.operands()
		if g.plans[o.mask] == nil {
			g.plans[o.mask] = g.planner.plan(o)
		}
		g.current = newProduct(node, g.plans[o.mask], threads, &g.partials)
	}
	g.joined = (g.joined + 1) % threads
	for len(g.workers) <= thread {
		g.workers = append(g.workers, &worker{})
	}
	return g.current, g.workers[thread]
}
