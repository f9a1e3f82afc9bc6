package config

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/adblob"
)

// A Ceiling is the most that a user's descriptors may ask for. Its zero value allows thinking on the default model.
type Ceiling struct {
	Syscalls []string `yaml:"syscalls"`
	Paths    []string `yaml:"paths"`
	Hosts    []string `yaml:"hosts"` // that may be private
	Servers  []string `yaml:"servers"`
	Secrets  []string `yaml:"secrets"`
	Models   []string `yaml:"models"`
	Priority int      `yaml:"priority"`
	Agents   uint32   `yaml:"agents"`
	RAMMB    uint32   `yaml:"ram_mb"`

	// The budget of all the user's agents together.
	Tokens         uint64        `yaml:"tokens"`
	NetworkQuotaMB uint32        `yaml:"network_quota_mb"`
	Period         time.Duration `yaml:"period"`
}

// UID returns the number of a user who is given by name or number.
func UID(name string) (uint32, error) {
	if account, err := user.Lookup(name); err == nil {
		name = account.Uid
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("this machine has no user %q; for someone without an account, choose a number that no account has", name)
	}
	return uint32(uid), nil
}

func (f *File) checkUsers() error {
	f.Ceilings, f.Members = map[uint32]Ceiling{}, map[string][]uint32{}
	for name, c := range f.Users {
		uid, err := UID(name)
		if _, twice := f.Ceilings[uid]; err == nil && twice {
			err = fmt.Errorf("%q is given twice", name)
		}
		if i := slices.IndexFunc(c.Paths, func(path string) bool { return !filepath.IsAbs(path) }); i >= 0 {
			err = fmt.Errorf("%q: the path %q is not absolute", name, c.Paths[i])
		}
		for i := range c.Syscalls {
			if problem := adblob.CheckSyscall(name, &c.Syscalls[i]); problem != nil {
				err = problem
			}
		}
		if err != nil {
			return fmt.Errorf("users: %w", err)
		}
		f.Ceilings[uid] = c
	}
	for group, names := range f.Groups {
		for _, name := range names {
			uid, err := UID(name)
			if err != nil {
				return fmt.Errorf("groups: %q: %w", group, err)
			}
			f.Members[group] = append(f.Members[group], uid)
		}
	}
	return nil
}
