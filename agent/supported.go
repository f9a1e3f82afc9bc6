package agent

import (
	"cmp"
	"fmt"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
)

// ReadDescriptor makes all of the loader's checks that depend on no daemon.
func ReadDescriptor(data []byte) (*adblob.Descriptor, error) {
	d, err := adblob.Read(data, supported)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	return d, nil
}

// supported refuses what a descriptor can say and this daemon would not do.
func supported(d *adblob.Descriptor) *adblob.Problem {
	spec := &d.Spec
	unsupported := func(used bool, path string) *adblob.Problem {
		return adblob.Refuse(used, path, "this version of dshfs doesn't support it; remove it")
	}
	for i, c := range spec.Capabilities {
		path := fmt.Sprintf("spec.capabilities[%d]", i)
		if problem := cmp.Or(
			adblob.Refuse(c.Syscall != adblob.Think, path+".syscall", "this version of dshfs has no %s, only %s; remove the grant", c.Syscall, adblob.Think),
			unsupported(c.Approve, path+".approve"),
		); problem != nil {
			return problem
		}
	}
	return cmp.Or(
		unsupported(spec.Resources.CPUTimeNS != 0, "spec.resources.cpu_time_ns"),
		unsupported(spec.Resources.RAMMB != 0, "spec.resources.ram_mb"),
		unsupported(spec.Resources.NetworkQuotaMB != 0, "spec.resources.network_quota_mb"),
		unsupported(spec.Isolate, "spec.isolate"),
		unsupported(spec.OutputSchema != nil, "spec.output_schema"),
		unsupported(spec.Learn != nil, "spec.learn"),
		adblob.Refuse(spec.Model != "" && spec.Model != "default", "spec.model", "only default is served; choose the model with dshfs mount --model"),
	)
}
