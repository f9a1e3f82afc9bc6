package llama

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"

	yzma "github.com/hybridgroup/yzma/pkg/llama"
	"github.com/hybridgroup/yzma/pkg/loader"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/kernels"
)

const (
	maxBatch     = 512
	maxSequences = 256 // llama.cpp's limit
	cellPadding  = 256 // llama.cpp rounds the cache up to this
	cpuCells     = 16 << 10
	gpuCells     = 256 << 10
)

func load(config engine.Config, info *engine.Info) (*executor, error) {
	if err := loadLibrary(config.Library); err != nil {
		return nil, err
	}
	model, err := yzma.ModelLoadFromFile(config.Model, yzma.ModelDefaultParams())
	if err != nil {
		return nil, fmt.Errorf("the file is damaged, cut short, or too much for this machine or engine (%s)", complaints.take())
	}
	if yzma.ModelHasEncoder(model) || yzma.ModelIsDiffusion(model) || yzma.ModelChatTemplate(model, "") == "" {
		return nil, errors.New("it is not a chat model, or has no chat template; choose an instruct model")
	}
	e := &executor{vocab: yzma.ModelGetVocab(model), batch: yzma.BatchInit(maxBatch, 0, 1)}
	if e.pages, err = newPageStore(config.SwapDir); err != nil {
		return nil, err
	}
	complaints.muted = e.brake.pulledNow // llama.cpp takes an abort for an error
	describe(model, info)
	e.vocabSize, e.sampler.ends = len(info.Vocabulary.Pieces), info.Vocabulary.Ends

	gpu := yzma.GGMLBackendDeviceByType(yzma.GGMLBackendDeviceTypeGPU)
	device := cmp.Or(gpu, yzma.GGMLBackendDeviceByType(yzma.GGMLBackendDeviceTypeCPU))
	info.GPU = yzma.SupportsGpuOffload()
	info.Device = strings.TrimSpace(yzma.GGMLBackendDeviceName(device) + " " + yzma.GGMLBackendDeviceDescription(device))
	params, err := e.contextParams(model, config, info)
	if err != nil {
		return nil, err
	}
	if err := e.measureState(model, params, &info.Capacity); err != nil {
		return nil, err
	}

	free, _ := yzma.GGMLBackendDeviceMemory(device)
	if gpu != 0 {
		size(&info.Capacity, config.Cells, int(free/3*2), gpuCells)
	} else {
		size(&info.Capacity, config.Cells, int(free/4), cpuCells)
	}
	info.Capacity.Window = min(info.Capacity.Cells, int(yzma.ModelNCtxTrain(model)))
	info.CanAbort = !info.GPU && !info.Capacity.TipOnly
	e.scratch = yzma.SeqId(info.Capacity.Sequences)
	params.NCtx, params.NSeqMax = uint32(info.Capacity.Cells), uint32(e.scratch+1)
	if err := e.open(model, params); err != nil {
		return nil, err
	}
	if params.CbEval != 0 {
		if err := e.chooseKernels(info); err != nil {
			return nil, err
		}
	}
	return e, e.measureCosts(&info.Costs)
}

func (e *executor) contextParams(model yzma.Model, config engine.Config, info *engine.Info) (params yzma.ContextParams, err error) {
	info.Threads = min(int(yzma.Threads()), runtime.GOMAXPROCS(0)) // the latter knows a container's quota
	runtime.GOMAXPROCS(info.Threads + 2)                           // each of ggml's threads may be in Go at once

	params = yzma.ContextDefaultParams()
	params.NBatch, params.NUbatch, params.NOutputsMax, params.NOutputsMaxPerSeq = maxBatch, maxBatch, maxSequences, 0
	params.NThreadsBatch, params.NThreads = int32(info.Threads), min(int32(info.Threads), yzma.ModelThreads(model))
	params.KVUnified, params.SwaFull, params.NoPerf = 1, 1, 1
	if params.AbortCallback, params.AbortCallbackData, err = e.brake.callback(); err != nil {
		return params, err
	}
	info.Kernels = "none"
	if !info.GPU && !config.PlainKernels {
		if params.CbEval, err = kernels.Callback(loader.GetLibraryFilename(config.Library, "ggml-base")); params.CbEval != 0 {
			info.Kernels = "attention"
		}
	}
	return params, err
}

// size fits the cache into a budget of bytes, unless cells are asked for.
func size(c *engine.Capacity, cells, budget, mostCells int) {
	if cells == 0 {
		cells = min(mostCells, max(4096, budget/max(c.CellBytes, 1)))
	}
	c.Cells = (cells + cellPadding - 1) / cellPadding * cellPadding
	c.Batch, c.Outputs = min(maxBatch, c.Cells), maxSequences
	c.Sequences = maxSequences - 1 // the last is the executor's
	if c.StateBytes > 1<<20 {
		c.Sequences = 31 // a recurrent model allocates each one's state at the start
	}
}

func (e *executor) open(model yzma.Model, params yzma.ContextParams) (err error) {
	if e.context, err = yzma.InitFromModel(model, params); err != nil {
		return fmt.Errorf("no room for a cache of %d tokens (%s); set a smaller --cache-tokens", params.NCtx, complaints.take())
	}
	e.memory, err = yzma.GetMemory(e.context)
	return err
}

func describe(model yzma.Model, info *engine.Info) {
	number := func(key string, otherwise float64) float64 {
		text, _ := yzma.ModelMetaValStr(model, "general.sampling."+key)
		if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	info.Sampling = engine.Sampling{Temperature: number("temp", 0.7), TopP: number("top_p", 0.9), TopK: int(number("top_k", 40))}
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
