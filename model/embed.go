package model

import (
	"context"
	"fmt"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// Embed asks the server for a vector for each text.
func (r *Remote) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	service := openai.EmbeddingService{Options: r.client.Options}
	params := openai.EmbeddingNewParams{Model: r.name, Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts}}
	var reply *openai.CreateEmbeddingResponse
	err := attempt(ctx, func() {}, func(ctx context.Context, watch option.RequestOption) (err error) {
		reply, err = service.New(ctx, params, watch)
		return err
	})
	if err == nil && len(reply.Data) != len(texts) {
		err = fmt.Errorf("it gave %d vectors for %d texts", len(reply.Data), len(texts))
	}
	if err != nil {
		return nil, r.failure(err)
	}
	vectors := make([][]float32, len(texts))
	for i, data := range reply.Data {
		for _, x := range data.Embedding {
			vectors[i] = append(vectors[i], float32(x))
		}
	}
	return vectors, nil
}
