package daemon

import (
	"cmp"
	"context"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
)

func (d *Daemon) loadEmbedder(ctx context.Context) (learn.Embedder, error) {
	m := d.config.File.Learning.Embeddings
	if config.IsRemote(m.Ref) {
		return model.NewRemote(m)
	}
	c := engine.Config{Library: d.config.Engine.Library, Model: cmp.Or(m.Ref, config.DefaultEmbeddings)}
	err := locate(ctx, &c)
	return engine.NewEmbedder(c), err
}
