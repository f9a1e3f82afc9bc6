package daemon

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/plain"
)

// status gives the default model's lines as they are, and another's after its name and a dot.
func (d *Daemon) status() string {
	var text strings.Builder
	prefix := ""
	line := func(key string, values ...any) {
		text.WriteString(strings.TrimSpace(plain.Line(fmt.Sprintln(append([]any{prefix + key}, values...)...))) + "\n")
	}
	line("pid", os.Getpid())
	line("state", d.config.State)
	line("sandbox", cmp.Or[any](d.gate.Sandbox.Check(), "bubblewrap"))
	if d.exporter != nil {
		line("metrics", d.exporter.Addr)
	}
	line("gpus", gpuStatus())
	line("agents", d.Agents.Count())
	line("thinking", d.Agents.Count(agent.Thinking))
	line("waiting_io", d.Agents.Count(agent.WaitingIO))
	line("approvals", len(d.gate.Approvals.Waiting()))
	d.gate.DescribeServers(line)
	d.learning.Describe(line)
	line("models", strings.Join(d.models.Names(), " "))
	line("models_id", d.modelsID)
	loaded := d.models.Loaded()
	for _, name := range slices.Sorted(maps.Keys(loaded)) {
		prefix = strings.TrimPrefix(name+".", model.Default+".")
		loaded[name].Describe(line)
	}
	return text.String()
}
