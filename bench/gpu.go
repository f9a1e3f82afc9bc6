package main

import (
	"context"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

// gpu times nothing. It has a shared and an isolated agent answer, and shows what the tree then says of the GPU.
func (b *bench) gpu(ctx context.Context) error {
	s := script{}
	for _, isolate := range []bool{false, true} {
		s.add(persona{system: b.prose.text(64), maxTokens: 8, isolate: isolate}, b.prose.request(32))
	}
	return use(ctx, b.dshfs(), b.model, func(sys system) error {
		_, _, err := s.play(ctx, sys, 0)
		m := sys.(*mounted)
		for line := range strings.Lines(m.read("status")) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
			case "gpus", "device", "switching", "cache_tokens", "swap_gpu_mb", "isolated_contexts":
				b.report.row("`"+key+"`", "dshfs", "%s", value)
			}
		}
		for _, file := range []string{"gpu/0/name", "gpu/0/memory", "gpu/0/utilization", "gpu/0/agents"} {
			b.report.row("`"+file+"`", "dshfs", "%s", plain.Squeeze(m.read(file)))
		}
		return err
	})
}
