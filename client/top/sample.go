package top

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/client"
	"github.com/dshfs/dshfs/plain"
)

// A sample is the tree at one moment.
type sample struct {
	taken     time.Time
	status    map[string]string
	gpus      []string
	agents    []agent
	approvals []client.Approval
	rate      float64 // tokens written a second, by all
}

// An agent is a line of ps.
type agent struct {
	fields    map[string]string
	rate      float64
	approvals int
}

func (a agent) name() string { return a.fields["name"] }

func (a agent) number(key string) int64 {
	n, _ := strconv.ParseInt(a.fields[key], 10, 64)
	return n
}

// take works out rates from the sample before.
func take(tree client.Folder, before sample) (sample, error) {
	table, err := tree.Read("ps")
	if err != nil {
		return before, err
	}
	s := sample{taken: time.Now(), approvals: tree.Approvals(), gpus: gpus(tree)}
	s.status, err = tree.Values("status")
	written, waiting := map[string]int64{}, map[string]int{}
	for _, a := range before.agents {
		written[a.name()] = a.number("written")
	}
	for _, a := range s.approvals {
		waiting[a.Agent]++
	}
	lines := strings.Split(table, "\n")
	keys := strings.Fields(lines[0])
	for _, line := range lines[1:] {
		a := agent{fields: map[string]string{}}
		for i, field := range strings.Fields(plain.Line(line)) {
			a.fields[keys[min(i, len(keys)-1)]] = field
		}
		if was, known := written[a.name()]; known {
			a.rate = float64(max(0, a.number("written")-was)) / s.taken.Sub(before.taken).Seconds()
		}
		a.approvals = waiting[a.name()]
		s.agents, s.rate = append(s.agents, a), s.rate+a.rate
	}
	return s, err
}

func gpus(tree client.Folder) (lines []string) {
	entries, _ := os.ReadDir(tree.Path("gpu"))
	for _, entry := range entries {
		gpu := tree.In("gpu", entry.Name())
		name, _ := gpu.Read("name")
		busy, _ := gpu.Read("utilization")
		memory, _ := gpu.Values("memory")
		lines = append(lines, fmt.Sprintf("gpu %s: %s%% busy, %s of %s MB, %s", entry.Name(), busy, memory["used_mb"], memory["total_mb"], name))
	}
	return lines
}
