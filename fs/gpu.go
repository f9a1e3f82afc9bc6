package fs

import (
	"strconv"
)

// A GPU gives the texts of its files in gpu/.
type GPU interface {
	Name() string
	Memory() string
	Utilization() string
	Switches() string
	Agents(user uint32) string
}

func gpuDir(gpus []GPU) *Node {
	var dirs []*Node
	for n, g := range gpus {
		dirs = append(dirs, fixed(dir(strconv.Itoa(n),
			textFile("name", g.Name),
			textFile("memory", g.Memory),
			textFile("utilization", g.Utilization),
			userFile("agents", g.Agents),
			textFile("switches", g.Switches),
		)))
	}
	return dir("gpu", dirs...)
}
