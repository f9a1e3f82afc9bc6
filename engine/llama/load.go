package llama

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/kernels"
)

const (
	maxBatch     = 512
	maxSequences = 256 // llama.cpp's limit
	cellPadding  = 256 // llama.cpp rounds the cache up to this
	cpuCells     = 16 << 10
	gpuCells     = 256 << 10
	leastCells   = 4096

	mostSpareCells = 4096
)

func load(config engine.Config, info *engine.Info) (*executor, error) {
	if err := loadLibrary(config.Library); err != nil {
		return nil, err
	}
	devices := computeDevices()
	info.GPU, info.Device = isGPU(devices[0]), deviceNames(devices)
	withKernels := !info.GPU && !config.PlainKernels && kernels.Available()
	model, err := loadModel(config, withKernels)
	if err != nil {
		return nil, err
	}
	e := &executor{model: model, vocab: yzma.ModelGetVocab(model), batch: yzma.BatchInit(maxBatch, 0, 1)}
	e.damage = engine.Damage{}
	if e.pages, err = newPageStore(config.SwapDir); err != nil {
		return nil, err
	}
	complaints.muted = e.brake.pulledNow // llama.cpp takes an abort for an error
	describe(model, info)
	e.vocabSize = len(info.Vocabulary.Pieces)

	if e.params, err = e.contextParams(model, config, info); err != nil {
		return nil, err
	}
	e.samplers = slices.Repeat([]sampler{{ends: info.Vocabulary.Ends}}, info.Threads)
	var backend fmt.Stringer
	if withKernels {
		backend, err = kernels.Install(uintptr(devices[0]), kernels.Options{
			Threads: info.Threads, Brake: &e.brake.flag, LeaveWeights: !fitsMemory(model, devices[0]),
		})
		if err != nil {
			return nil, err
		}
	}
	if err := e.measureState(config, info); err != nil {
		return nil, err
	}
	if config.Devices != nil && info.Switching.GPUs == nil {
		return nil, fmt.Errorf("it has devices, but the engine runs on %s; run dshfs setup --backend cuda, or take devices out of the configuration", info.Device)
	}
	if err := e.openShared(config.Cells, devices, &info.Capacity); err != nil {
		return nil, err
	}
	info.CanAbort = !info.GPU && !info.Capacity.TipOnly
	if err := e.measureCosts(&info.Costs); err != nil {
		return nil, err
	}
	if e.streams != nil {
		e.streams.describe(&info.Switching)
	}
	info.Kernels = "none"
	if withKernels {
		info.Kernels = backend.String()
	}
	return e, nil
}

func loadModel(config engine.Config, withKernels bool) (yzma.Model, error) {
	params := yzma.ModelDefaultParams()
	if withKernels {
		ours, err := weightsAreMostlyOurs(config)
		if err != nil {
			return 0, err
		}
		if ours {
			params.UseExtraBufts = 0
		}
	}
	model, err := yzma.ModelLoadFromFile(config.Model, params)
	if err != nil {
		return 0, fmt.Errorf("the file is damaged, cut short, or too much for this machine or engine (%s)", complaints.take())
	}
	if yzma.ModelHasEncoder(model) || yzma.ModelIsDiffusion(model) || yzma.ModelChatTemplate(model, "") == "" {
		return 0, errors.New("it is not a chat model, or has no chat template; choose an instruct model")
	}
	return model, nil
}

// openShared makes the cache. Unless cells are asked for, it is sized from the memory that the weights have left, and halved while that fails.
func (e *executor) openShared(asked int, devices []yzma.GGMLBackendDevice, c *engine.Capacity) (err error) {
	free := 0
	for _, device := range devices {
		bytes, _ := yzma.GGMLBackendDeviceMemory(device)
		free += int(bytes)
	}
	budget, most := free/4, cpuCells
	if yzma.GGMLBackendDevType(devices[0]) == yzma.GGMLBackendDeviceTypeGPU { // An integrated one's memory is the host's.
		budget, most = free/3*2, gpuCells
	}
	c.Sequences = sequences(*c, budget/2, most == gpuCells)
	budget -= c.Sequences * c.StateBytes
	for cells := cmp.Or(asked, min(most, max(leastCells, budget/max(c.CellBytes, 1)))); ; cells = max(leastCells, cells/2) {
		size(c, cells, int(yzma.ModelNCtxTrain(e.model)))
		spare := 0
		if e.streams != nil && !c.TipOnly && c.Sliding == 0 { // the others' cells in transit could be overwritten
			spare = padded(min(c.Cells/8, mostSpareCells))
		}
		if e.kvContext, err = e.open(*c, spare); err == nil {
			e.capacity, e.contexts = *c, map[uint64]*kvContext{0: e.kvContext}
			return nil
		}
		if asked != 0 || cells == leastCells {
			return fmt.Errorf("%w; set a smaller --cache-tokens", err)
		}
	}
}

func (e *executor) contextParams(model yzma.Model, config engine.Config, info *engine.Info) (params yzma.ContextParams, err error) {
	info.Threads = min(int(yzma.Threads()), runtime.GOMAXPROCS(0)) // the latter knows a container's quota
	info.Threads = cmp.Or(config.Threads, info.Threads)
	runtime.GOMAXPROCS(info.Threads + 2) // each of ggml's threads may be in Go at once

	params = yzma.ContextDefaultParams()
	params.NBatch, params.NUbatch, params.NOutputsMaxPerSeq = maxBatch, maxBatch, 0
	params.NThreadsBatch, params.NThreads = int32(info.Threads), min(int32(info.Threads), yzma.ModelThreads(model))
	params.KVUnified, params.SwaFull, params.NoPerf = 1, 1, 1
	params.AbortCallback, params.AbortCallbackData, err = e.brake.callback()
	return params, err
}

func padded(cells int) int { return (cells + cellPadding - 1) / cellPadding * cellPadding }

func size(c *engine.Capacity, cells, window int) {
	c.Cells = padded(cells)
	c.Window, c.Batch, c.Outputs = min(c.Cells, window), min(maxBatch, c.Cells), maxSequences
}

func describe(model yzma.Model, info *engine.Info) {
	number := func(key string, otherwise float64) float64 {
		text, _ := yzma.ModelMetaValStr(model, "general.sampling."+key)
		if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	info.Sampling = engine.Sampling{
		Temperature: number("temp", 0.7),
		TopP:        number("top_p", 0.9),
		TopK:        int(number("top_k", 40)),
		MinP:        number("min_p", 0),
	}
	if repeat := number("penalty_repeat", 1); repeat != 1 {
		info.Sampling.Penalties.Repeat = repeat
	}
	name, _ := yzma.ModelMetaValStr(model, "general.name")
	info.Name = strings.TrimSpace(name + " (" + yzma.ModelDesc(model) + ")")
	info.Build = "llama.cpp " + yzma.Version() + " " + strings.NewReplacer(" = 1 |", "", " | ", " ", " : ", ": ").Replace(yzma.PrintSystemInfo())

	vocab, v := yzma.ModelGetVocab(model), &info.Vocabulary
	v.BOS, v.EOS, v.AddBOS = engine.Token(yzma.VocabBOS(vocab)), engine.Token(yzma.VocabEOS(vocab)), yzma.VocabGetAddBOS(vocab)
	v.Template = yzma.ModelChatTemplate(model, "")
	buffer := make([]byte, 64<<10)
	for token := range yzma.Token(yzma.VocabNTokens(vocab)) {
		v.Pieces = append(v.Pieces, string(buffer[:max(0, yzma.TokenToPiece(vocab, token, buffer, 0, true))]))
		switch attributes := yzma.VocabGetAttr(vocab, token); {
		case attributes&(yzma.TokenAttrControl|yzma.TokenAttrUnknown) != 0:
			v.Control = append(v.Control, engine.Token(token))
		case attributes&yzma.TokenAttrUserDef != 0:
			v.Added = append(v.Added, engine.Token(token))
		}
		if yzma.VocabIsEOG(vocab, token) {
			v.Ends = append(v.Ends, engine.Token(token))
		}
	}
}
