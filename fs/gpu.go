package fs

import (
	"strconv"

	"github.com/dshfs/dshfs/agent"
)

// GPUs are the devices that gpu/ shows, by their numbers.
type GPUs []GPU

// A GPU gives the texts of its files.
type GPU interface {
	Name() string
	Memory() string
	Utilization() string
	Switches() string
	Agents(user uint32) string
}

func gpuDir(gpus GPUs) *Node {
	var dirs []*Node
	for n, g := range gpus {
		dirs = append(dirs, fixed(dir(strconv.Itoa(n),
			textFile("name", g.Name),
			textFile("memory", g.Memory),
			textFile("utilization", g.Utilization),
			streamFile("agents", func(user uint32) (*agent.Stream, error) { return agent.EndedStream(g.Agents(user), nil), nil }),
			textFile("switches", g.Switches),
		)))
	}
	return dir("gpu", dirs...)
}
