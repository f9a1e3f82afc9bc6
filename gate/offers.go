package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate/servers"
	"github.com/dshfs/dshfs/plain"
)

// An offer is an MCP server's tool that a grant covers. If the server is down, it is one of the grant's patterns.
type offer struct {
	servers.Tool
	name  string // for the model
	grant *adblob.Capability
	down  error
}

// offers are all that a turn's grants get of their servers.
type offers struct {
	tools, down  []offer
	byName       map[string]offer
	instructions []string // for the model
	troubles     []string // for people
	changes      int64    // that the servers had announced
	shown        []chat.Tool
	deferred     bool // The model is shown only the tools' names.
}

// find also takes a tool's name as its server has it, as SERVER/TOOL, and as SERVER_TOOL.
func (all *offers) find(name string) (offer, bool) {
	if o, found := all.byName[name]; found {
		return o, true
	}
	for _, o := range all.tools {
		if o.Name == name || o.grant.Server+"/"+o.Name == name || fitName(o.grant.Server+"_"+o.Name) == name {
			return o, true
		}
	}
	for _, o := range all.down {
		if matchGlob(o.name, name) {
			return o, true
		}
	}
	return offer{}, false
}

func (p *Pass) serverChanges() (sum int64) {
	for _, grant := range p.grants(adblob.MCPCall) {
		sum += p.gate.servers[grant.Server].Changes()
	}
	return sum
}

// gatherOffers starts the servers side by side. Each is asked once, or a failure could hand a tool to a later grant.
func (p *Pass) gatherOffers(ctx context.Context) *offers {
	all := &offers{byName: map[string]offer{}, changes: p.serverChanges()}
	grants := p.grants(adblob.MCPCall)
	catalogs := map[string]func() (*servers.Catalog, error){}
	for _, grant := range grants {
		if catalogs[grant.Server] != nil {
			continue
		}
		ask := sync.OnceValues(func() (*servers.Catalog, error) { return p.gate.servers[grant.Server].Catalog(ctx, p.gate.silence()) })
		catalogs[grant.Server] = ask
		go func() { _, _ = ask() }()
	}
	for _, grant := range grants {
		catalog, err := catalogs[grant.Server]()
		if err != nil {
			all.addDown(grant, err)
			continue
		}
		p.addCatalog(all, grant, catalog)
	}
	p.nameOffers(all)
	return all
}

func patternsOf(grant *adblob.Capability) []string {
	if grant.Tools == nil {
		return []string{"*"}
	}
	return grant.Tools
}

func addOnce(list *[]string, text string) {
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

func (all *offers) addDown(grant *adblob.Capability, err error) {
	for _, pattern := range patternsOf(grant) {
		all.down = append(all.down, offer{name: pattern, grant: grant, down: err})
	}
	addOnce(&all.troubles, err.Error())
	addOnce(&all.instructions, fmt.Sprintf("The tools of %s are not available now. If you need one, say so.", grant.Server))
}

func (p *Pass) addCatalog(all *offers, grant *adblob.Capability, catalog *servers.Catalog) {
	const mostInstructionBytes = 8 << 10
	var names []string
	before := len(all.tools)
	for _, tool := range catalog.Tools {
		names = append(names, tool.Name)
		isOffered := func(o offer) bool { return o.Name == tool.Name && o.grant.Server == grant.Server }
		if matchAny(patternsOf(grant), tool.Name) && !slices.ContainsFunc(all.tools[:before], isOffered) {
			all.tools = append(all.tools, offer{Tool: tool, grant: grant})
		}
	}
	for _, pattern := range patternsOf(grant) {
		if !slices.ContainsFunc(names, func(name string) bool { return matchGlob(pattern, name) }) {
			addOnce(&all.troubles, fmt.Sprintf("the MCP server %s has no tool %q, which a grant names; its tools are: %.2000s",
				grant.Server, pattern, strings.Join(names, ", ")))
		}
	}
	if text := strings.TrimSpace(p.gate.Clean(catalog.Instructions)); text != "" && len(all.tools) > before {
		addOnce(&all.instructions, fmt.Sprintf("About the tools of %s:\n%s", grant.Server, plain.Head(text, mostInstructionBytes)))
	}
}

// unfitInName matches what some model server refuses in a tool's name.
var unfitInName = regexp.MustCompile(`[^\w-]|^[\d-]`)

func fitName(name string) string { return unfitInName.ReplaceAllString(name, "_") }

// nameOffers gives a name that several tools have to none of them.
// Otherwise it would pass to another server while its own is down, and a model would go on using it.
func (p *Pass) nameOffers(all *offers) {
	bearers := map[string]int{}
	for _, o := range all.tools {
		bearers[o.Name]++
	}
	for i := range all.tools {
		o := &all.tools[i]
		o.name = p.freeName(all, o, bearers[o.Name] > 1)
		all.byName[o.name] = *o
	}
}

// freeName returns a tool's own name or, if that is shared or taken, its server's and its own.
func (p *Pass) freeName(all *offers, o *offer, isShared bool) string {
	const longest = 64
	names := []string{fitName(o.Name), fitName(o.grant.Server + "_" + o.Name)}
	if isShared {
		names = names[1:]
	}
	for _, name := range names {
		_, isTaken := all.byName[name]
		if !isTaken && name != "" && len(name) <= longest && !strings.HasPrefix(name, "sys_") && p.made.find(name) == nil {
			return name
		}
	}
	digest := sha256.Sum256([]byte(o.grant.Server + "/" + o.Name))
	return fmt.Sprintf("mcp_%.50s_%.4x", fitName(o.Name), digest)
}

// Instructions returns what the granted MCP servers have to tell the model.
func (p *Pass) Instructions() string {
	return strings.Join(p.offers.instructions, "\n\n")
}

// Troubles returns why some granted MCP tools are missing.
func (p *Pass) Troubles() (troubles []string) {
	for _, trouble := range p.offers.troubles {
		troubles = append(troubles, p.gate.Clean(trouble))
	}
	return troubles
}
