package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// A line ends in two links. HASH chains an agent's records and CHAIN those of all its
// owner's agents, so that each file of the tree can be verified by itself.
const hashKey, chainKey, linkLength = " HASH=", " CHAIN=", 32

func link(previous, text string) string {
	sum := sha256.Sum256(append(append(make([]byte, 0, 512), previous...), text...))
	return hex.EncodeToString(sum[:linkLength/2])
}

// Links returns the HASH and CHAIN of a line that Seal made, or nothing for no line.
func Links(line string) (hash, chain string) {
	if line == "" {
		return "", ""
	}
	links := strings.TrimSuffix(line[strings.LastIndex(line, hashKey)+len(hashKey):], "\n")
	hash, chain, _ = strings.Cut(links, chainKey)
	return hash, chain
}

// Seal returns a record's line, given the agent's last HASH and the owner's last CHAIN.
func (r Record) Seal(hash, chain string) string {
	line := r.Text + string(Fields{}.Number("UID", int64(r.Owner)))
	line += hashKey + link(hash, line)
	return line + chainKey + link(chain, line) + "\n"
}

// Anchor returns the line that stands for an agent's pruned records, given the last of
// them and the last of its owner's. It repeats their links, for the chains to go on from.
func Anchor(agentsLast, ownersLast string) string {
	e, _ := Parse(agentsLast)
	hash, _ := Links(agentsLast)
	_, chain := Links(ownersLast)
	fields := Fields{}.Text("AD", e.Fields["AD"]).Text("SYSCALL", "prune").Text("STATUS", "SUCCESS").Text(anchorKey, "true").Text("AGENT", e.Fields["AGENT"]).Text("UID", e.Fields["UID"])
	return "[" + e.Time.Format(TimeFormat) + "]" + string(fields) + hashKey + hash + chainKey + chain + "\n"
}

const anchorKey = "ANCHOR"

// IsAnchor holds only for a line that says nothing more than an anchor does, since no hash covers it.
func (e Entry) IsAnchor() bool {
	return e.Fields[anchorKey] != "" && e.Line+"\n" == Anchor(e.Line, e.Line)
}

// Verifier checks the lines of one file, from its first.
type Verifier struct {
	// OneAgent is for an agent's own file, which lacks the other links of its owner's chain.
	OneAgent bool

	hashes, chains map[string]string
	begun          bool // by a record, after which an anchor has to agree with what came before
}

// Add returns an error if a line is not the one that followed those before it.
func (v *Verifier) Add(e Entry) error {
	if v.hashes == nil {
		v.hashes, v.chains = map[string]string{}, map[string]string{}
	}
	agent, owner, hash, chain := e.Fields["AD"], e.Fields["UID"], e.Fields["HASH"], e.Fields["CHAIN"]
	text, sealed := strings.CutSuffix(e.Line, hashKey+hash+chainKey+chain)
	switch {
	case !sealed:
		return errors.New("it doesn't end in its hashes")
	case e.IsAnchor():
		if v.begun && (v.hashes[agent] != hash || !v.OneAgent && v.chains[owner] != chain) {
			return errors.New("it stands for pruned records that are not those before it")
		}
	case link(v.hashes[agent], text) != hash:
		return fmt.Errorf("it was changed, or the record of agent %.20q before it is missing or out of order", agent)
	case !v.OneAgent && link(v.chains[owner], text+hashKey+hash) != chain:
		return errors.New("a record of another agent before it is missing or out of order; if this is one agent's file, name the agent with --agent")
	}
	v.hashes[agent], v.chains[owner], v.begun = hash, chain, v.begun || !e.IsAnchor()
	return nil
}
