package agent

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/schema"
	"github.com/dshfs/dshfs/turn"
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
		schemaErr = checkSchema(spec.OutputSchema)
	}
	hasTools := slices.ContainsFunc(spec.Capabilities, func(c adblob.Capability) bool { return gate.IsTool(&c) })
	approvesThinks := slices.ContainsFunc(spec.Capabilities, func(c adblob.Capability) bool {
		return c.Syscall == adblob.Think && c.Approve
	})
	return cmp.Or(
		adblob.Refuse(d.Learning().Lessons && approvesThinks,
			"spec.learn.lessons", "reflections think unasked, which approve on %s forbids; remove one of the two", adblob.Think),
		adblob.Refuse(schemaErr != nil, "spec.output_schema", "%v", schemaErr),
		adblob.Refuse(spec.ToolUse.MinCalls > 0 && (!hasTools || turn.MaxSteps(d) < 2),
			"spec.tool_use.min_calls", "needs a tool to call, and max_steps of at least 2"),
	)
}

func (t *Table) checkNames(owner uint32, d *adblob.Descriptor) *adblob.Problem {
	group := d.Metadata.Group
	return cmp.Or(
		t.checkModel("spec.model", d.Spec.Model),
		t.checkModel("spec.learn.model", d.Learning().Model),
		adblob.Refuse(group != "" && !t.gate.MayShare(owner, group),
			"metadata.group", "%.80q is not one of your groups in the configuration", group),
		t.gate.CheckNames(d),
	)
}

func (t *Table) checkModel(field, name string) *adblob.Problem {
	models := t.models.Names()
	return adblob.Refuse(name != "" && !slices.Contains(models, name),
		field, "%.80q is not among the models (%s); add it to the configuration and mount again", name, strings.Join(models, ", "))
}

// readDescriptor makes all of the loader's checks of a descriptor itself.
func (t *Table) readDescriptor(owner uint32, data []byte) (*adblob.Descriptor, error) {
	var overCeiling *adblob.Problem
	checkCeiling := func(d *adblob.Descriptor) *adblob.Problem {
		overCeiling = t.gate.CheckCeiling(owner, d)
		return overCeiling
	}
	checkNames := func(d *adblob.Descriptor) *adblob.Problem { return t.checkNames(owner, d) }
	d, err := ReadDescriptor(data, checkCeiling, checkNames, t.gate.CheckMachine, learn.CheckMachine)
	if overCeiling != nil {
		return nil, fault.New(fault.Denied, "%v", err)
	}
	return d, err
}

func checkSchema(text []byte) error {
	s, err := schema.Read(text)
	if err != nil {
		return err
	}
	return s.Check()
}
