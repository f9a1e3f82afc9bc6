package llama

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	yzma "github.com/hybridgroup/yzma/pkg/llama"

	"github.com/dshfs/dshfs/engine"
)

// embeddedTokens of a text are read, half at each end.
const embeddedTokens = 128

// embedder is the model of a child that only embeds.
var embedder struct {
	context yzma.Context
	vocab   yzma.Vocab
	batch   yzma.Batch
	width   int32
}

func (s *service) LoadEmbedder(config engine.Config, _ *bool) error {
	return s.onComputeThread(func() error { return loadEmbedder(config) })
}

func (s *service) Embed(texts []string, vectors *[][]float32) error {
	*vectors = make([][]float32, len(texts))
	return s.onComputeThread(func() (err error) {
		for i := 0; err == nil && i < len(texts); i++ {
			(*vectors)[i], err = embed(texts[i])
		}
		return err
	})
}

// loadEmbedder keeps to the CPU, where so small a model is quick and takes no room from the agents' caches.
func loadEmbedder(config engine.Config) error {
	if err := loadLibrary(config.Library); err != nil {
		return err
	}
	onCPU := yzma.ModelDefaultParams()
	onCPU.NGpuLayers, onCPU.SplitMode, onCPU.MainGpu = 0, yzma.SplitModeNone, -1
	model, err := yzma.ModelLoadFromFile(config.Model, onCPU)
	if err != nil {
		return fmt.Errorf("it is not a model that this engine can read (%s)", complaints.take())
	}
	params, threads := yzma.ContextDefaultParams(), int32(min(4, max(1, runtime.GOMAXPROCS(0)/2)))
	params.NCtx, params.NBatch, params.NUbatch, params.Embeddings = embeddedTokens, embeddedTokens, embeddedTokens, 1
	params.NThreads, params.NThreadsBatch = threads, threads
	e := &embedder
	if e.context, err = yzma.InitFromModel(model, params); err != nil {
		return errors.New(complaints.take())
	}
	if pooling := yzma.GetPoolingType(e.context); pooling == yzma.PoolingTypeNone || pooling == yzma.PoolingTypeRank {
		return errors.New("it is not an embedding model")
	}
	e.vocab, e.batch, e.width = yzma.ModelGetVocab(model), yzma.BatchInit(embeddedTokens, 0, 1), yzma.ModelNEmbdOut(model)
	return nil
}

func embed(text string) ([]float32, error) {
	e := &embedder
	tokens := yzma.Tokenize(e.vocab, text, true, false)
	if over := len(tokens) - embeddedTokens; over > 0 {
		tokens = slices.Delete(tokens, embeddedTokens/2, embeddedTokens/2+over)
	}
	e.batch.NTokens = 0
	for i, token := range tokens {
		if err := e.batch.Add(token, yzma.Pos(i), []yzma.SeqId{0}, true); err != nil {
			return nil, err
		}
	}
	if memory, _ := yzma.GetMemory(e.context); memory != 0 { // an embedder that is a decoder has one
		_ = yzma.MemoryClear(memory, false)
	}
	code, err := yzma.Decode(e.context, e.batch)
	if err != nil || code != 0 {
		return nil, cmp.Or(err, fmt.Errorf("embedding failed with code %d: %s", code, complaints.take()))
	}
	vector, err := yzma.GetEmbeddingsSeq(e.context, 0, e.width)
	return slices.Clone(vector), err
}
