package gate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/files"
)

const maxPathLen = 4096

// A place is a path that a model gave. Grants cover where it really leads.
type place struct {
	Path    string `json:"path"`
	syscall string
}

func checkNoNUL(text string) error {
	if strings.Contains(text, "\x00") || strings.Contains(text, "%00") {
		return fault.New(fault.Invalid, "NUL and %%00 are not allowed")
	}
	return nil
}

func checkPathText(path string) error {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return fault.New(fault.Invalid, "a path may not contain ..; give it in full")
	}
	return checkNoNUL(path)
}

func (r *place) wellFormed(p *Pass) error {
	if len(r.Path) > maxPathLen {
		return fault.New(fault.Invalid, "the path is over %d bytes", maxPathLen)
	}
	if err := checkPathText(r.Path); err != nil {
		return err
	}
	grants := p.grants(r.syscall)
	if !filepath.IsAbs(r.Path) {
		r.Path = filepath.Join(grants[0].Paths[0], r.Path)
	}
	if r.Path = filepath.Clean(r.Path); !slices.ContainsFunc(grants, r.coveredBy) {
		return nil // and nothing out there is looked at
	}
	if err := p.gate.checkOffLimits(r.Path); err != nil {
		return err
	}
	r.Path = files.Real(r.Path)
	return nil
}

func (r *place) coveredBy(grant *adblob.Capability) bool { return files.WithinAny(r.Path, grant.Paths) }
func (r *place) withinLimits(c *Call) error              { return c.pass.gate.checkOffLimits(r.Path) }
func (r *place) describe(f audit.Fields) audit.Fields    { return f.Text("PATH", r.Path) }

type read struct{ place }

func (r *read) run(_ context.Context, c *Call) (string, error) {
	text, err := files.Read(r.Path, c.limit(adblob.MaxReadSize, defaultMaxSize))
	c.outcome = c.outcome.Number("BYTES", int64(len(text)))
	return text, err
}

type list struct{ place }

func (r *list) run(context.Context, *Call) (string, error) { return files.List(r.Path) }

type write struct {
	place
	Content string `json:"content"`
}

func (r *write) withinLimits(c *Call) (err error) {
	if most := c.limit(adblob.MaxWriteSize, defaultMaxSize); int64(len(r.Content)) > most {
		err = fault.OverLimit("the content is over the grant's max_write_size of %d bytes", most)
	}
	return cmp.Or(r.place.withinLimits(c), err)
}

func (r *write) describe(f audit.Fields) audit.Fields {
	return r.place.describe(f).Number("BYTES", int64(len(r.Content)))
}

func (r *write) run(_ context.Context, c *Call) (string, error) {
	if err := files.Write(r.Path, r.Content, c.grant.Paths); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(r.Content), r.Path), nil
}

func pathScope(_ *Pass, grants []*adblob.Capability) string {
	return "Allowed: what is in " + strings.Join(gathered(grants, func(grant *adblob.Capability) []string { return grant.Paths }), ", ")
}

const pathElement = `/\.?[^\x00-\x1f"./\\][^\x00-\x1f"/\\]*`

func folderForms(_ *Pass, grant *adblob.Capability) (forms []form) {
	for _, path := range grant.Paths {
		forms = append(forms, form{"path": matching(quoteFolder(path) + "(" + pathElement + ")*/?")})
	}
	return forms
}

func fileForms(_ *Pass, grant *adblob.Capability) (forms []form) {
	for _, path := range grant.Paths {
		below := "(" + pathElement + ")*" // of one that doesn't exist yet
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			below = "(" + pathElement + ")+"
		} else if err == nil {
			below = ""
		}
		forms = append(forms, form{"path": matching(quoteFolder(path) + below)})
	}
	return forms
}

func quoteFolder(path string) string {
	return regexp.QuoteMeta(strings.TrimSuffix(filepath.Clean(path), "/"))
}
