package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/grammar"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

// ReadDescriptor makes the loader's checks that depend on no daemon, and then any more.
func ReadDescriptor(data []byte, more ...func(*adblob.Descriptor) *adblob.Problem) (*adblob.Descriptor, error) {
	d, err := adblob.Read(data, slices.Insert(more, 0, checkSpec, gate.CheckGrants)...)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	return d, nil
}

func checkSpec(d *adblob.Descriptor) *adblob.Problem {
	spec := &d.Spec
	var schemaErr error
	if spec.OutputSchema != nil {
		_, schemaErr = grammar.ReadSchema(spec.OutputSchema)
	}
	hasTools := slices.ContainsFunc(spec.Capabilities, func(c adblob.Capability) bool { return gate.IsTool(&c) })
	return cmp.Or(
		adblob.Refuse(d.Learning().Lessons && slices.ContainsFunc(spec.Capabilities, func(c adblob.Capability) bool { return c.Syscall == adblob.Think && c.Approve }),
			"spec.learn.lessons", "reflections think unasked, which approve on %s forbids; remove one of the two", adblob.Think),
		adblob.Refuse(schemaErr != nil, "spec.output_schema", "%v", schemaErr),
		adblob.Refuse(spec.ToolUse.MinCalls > 0 && (!hasTools || maxSteps(spec) < 2), "spec.tool_use.min_calls", "needs a tool to call, and max_steps of at least 2"),
	)
}

func modelName(d *adblob.Descriptor) string { return cmp.Or(d.Spec.Model, model.Default) }

func (t *Table) checkNames(owner uint32, d *adblob.Descriptor) *adblob.Problem {
	group, models := d.Metadata.Group, t.models.Names()
	refuseModel := func(at, name string) *adblob.Problem {
		return adblob.Refuse(name != "" && !slices.Contains(models, name), at, "%.80q is not among the models (%s); add it to the configuration and mount again", name, strings.Join(models, ", "))
	}
	return cmp.Or(
		refuseModel("spec.model", d.Spec.Model),
		refuseModel("spec.learn.model", d.Learning().Model),
		adblob.Refuse(group != "" && !t.gate.MayShare(owner, group), "metadata.group", "%.80q is not one of your groups in the configuration", group),
		t.gate.CheckNames(d),
	)
}

// checkCeiling is made at each turn too, since a ceiling can be lowered.
func (t *Table) checkCeiling(user uint32, d *adblob.Descriptor) error {
	if problem := t.gate.CheckCeiling(user, d); problem != nil {
		return fault.New(fault.Denied, "%v", problem)
	}
	return nil
}

// CheckLoad reads a descriptor, and returns what Load would refuse it for now.
func (t *Table) CheckLoad(owner uint32, data []byte) (*adblob.Descriptor, error) {
	var overCeiling *adblob.Problem
	d, err := ReadDescriptor(data,
		func(d *adblob.Descriptor) *adblob.Problem {
			overCeiling = t.gate.CheckCeiling(owner, d)
			return overCeiling
		},
		func(d *adblob.Descriptor) *adblob.Problem { return t.checkNames(owner, d) },
		t.gate.CheckMachine, learn.CheckMachine)
	if overCeiling != nil {
		return nil, fault.New(fault.Denied, "%v", err)
	} else if err != nil {
		return nil, err
	}
	switch a := t.Agent(d.Metadata.Name); {
	case a == nil:
		return d, t.checkRoom(owner)
	case a.Owner != owner:
		return nil, fault.New(fault.Exists, "another user has an agent named %s; choose another name", a.Name)
	}
	return d, nil
}

func (t *Table) checkRoom(owner uint32) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if most := t.tunables[maxAgents]; int64(len(t.agents)) >= most {
		return fault.New(fault.Exhausted, "the table of %d agents is full; rmdir one, or raise sys/max_agents", most)
	}
	if most := t.gate.MaxAgents(owner); t.counts[owner] >= most {
		return fault.New(fault.Exhausted, "you have the %d agents that your ceiling allows; rmdir one", most)
	}
	return nil
}

// Load makes an agent, or updates the owner's agent of that name from its next turn on.
func (t *Table) Load(owner uint32, data []byte) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	d, err := t.CheckLoad(owner, data)
	if err != nil {
		return err
	}
	if a := t.Agent(d.Metadata.Name); a != nil {
		defer t.waits.relend(a)
		return a.reload(d)
	}
	progress := store.Progress{Priority: d.Spec.Priority, Quantum: time.Duration(d.Spec.QuantumNS)}
	return t.create(owner, d, progress, store.Used{Since: time.Now().UnixNano()}, 0)
}

// create stores and inserts an agent, with the turns that progress counts taken from another.
func (t *Table) create(owner uint32, d *adblob.Descriptor, progress store.Progress, used store.Used, turnsOf uint32) error {
	record := store.Agent{Owner: owner, Name: d.Metadata.Name, Descriptor: d.Blob(), Progress: progress, Used: used}
	budget, err := t.budget(owner)
	if err == nil {
		err = t.write(func(tx *store.Tx) error {
			if err := tx.AddAgent(&record); err != nil || progress.Turns == 0 {
				return err
			}
			return tx.CopyTurns(record.ID, turnsOf, progress.Turns)
		})
	}
	if err == nil {
		t.insert(record, d, budget)
	}
	return err
}

// Fork makes a user a copy of an agent, with its ended turns and what it has used and learned. One user's copies share their cache.
func (a *Agent) Fork(user uint32, name string) error {
	t := a.table
	t.changing.Lock()
	defer t.changing.Unlock()
	if problem := adblob.CheckName("", name); problem != nil {
		return fault.New(fault.Invalid, "%v", problem)
	}
	if t.Agent(name) != nil {
		return fault.New(fault.Exists, "there is already an agent named %s; choose another name", name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := cmp.Or(a.checkAlive(), t.checkRoom(user), t.checkCeiling(user, a.inForce(a.progress))); err != nil {
		return err
	}
	d, progress := *a.descriptor, a.progress
	d.Metadata.Name, progress.Paused, progress.Turns = name, false, a.endedTurns()
	if user != a.Owner {
		d.Metadata.Group = "" // sharing it is for its new owner to choose
	}
	used, _ := a.account.Balance()
	if err := t.create(user, &d, progress, used, a.ID); err != nil || !learn.Learns(&d) {
		return err
	}
	return a.learner.CopyTo(t.Agent(name).learner)
}
