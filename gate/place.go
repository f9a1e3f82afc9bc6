package gate

import (
	"net/url"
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
	if err := r.makeAbsolute(p); err != nil {
		return err
	}
	if !p.covers(r.syscall, r.Path) {
		return nil // and nothing out there is looked at
	}
	if err := p.gate.checkOffLimits(r.Path); err != nil {
		return err
	}
	r.Path = files.Real(r.Path)
	if !p.covers(r.syscall, r.Path) || files.WithinAny(r.Path, p.gate.offLimits) {
		return nil
	}
	if other := files.Lookalike(r.Path); other != "" && p.covers(r.syscall, other) {
		return fault.New(fault.Invalid, "%s does not exist, but %s does; use that path", r.Path, other)
	}
	return nil
}

func (r *place) coveredBy(grant *adblob.Capability) bool { return files.WithinAny(r.Path, grant.Paths) }
func (r *place) withinLimits(c *Call) error              { return c.pass.gate.checkOffLimits(r.Path) }
func (r *place) describe(f audit.Fields) audit.Fields    { return f.Text("PATH", r.Path) }

func pathsOf(grants []*adblob.Capability) []string {
	return gathered(grants, func(grant *adblob.Capability) []string { return grant.Paths })
}

func (p *Pass) covers(syscall, path string) bool {
	return files.WithinAny(path, pathsOf(p.grants(syscall)))
}

var foreignBeginning = regexp.MustCompile("^(~[\\w.-]*(/|$)|\\$[{A-Z]|%\\w+%|[A-Za-z]+:/|[\\s\"'`<])")

// isForeign reports whether a shell, a URL or Windows would make something else of a path. That is so for ~,
// a variable, a scheme or a drive, a backslash, quotes, and space at an end.
func isForeign(path string) bool {
	isOdd := func(r rune) bool { return r < ' ' || r == '\\' }
	hasOddEnd := strings.ContainsAny(path[max(0, len(path)-1):], " \"'`>")
	hasOddPart := strings.ContainsFunc(path, isOdd) || strings.Contains(path, "${") || strings.Contains(path, "/~/")
	return hasOddEnd || hasOddPart || foreignBeginning.MatchString(path)
}

// makeAbsolute refuses a path that could mean several places, or that is not a path as Linux reads them.
func (r *place) makeAbsolute(p *Pass) error {
	granted := pathsOf(p.grants(r.syscall))
	if r.Path == "" {
		r.Path = filepath.Clean(granted[0])
		return nil
	}
	meanings := r.meanings(p, granted)
	isThere := func(path string) bool { return p.covers(r.syscall, path) && exists(path) }
	switch {
	case isForeign(r.Path) && !slices.ContainsFunc(meanings, isThere):
		return r.refuseSpelling(granted)
	case len(meanings) == 0:
		return fault.New(fault.Invalid, "give the full path, which is one of: %s", strings.Join(granted, ", "))
	case len(meanings) > 1:
		return fault.New(fault.Invalid, "%q could be several places; give the full path that you mean: %s", r.Path, strings.Join(meanings, " or "))
	}
	r.Path = meanings[0]
	return nil
}

// meanings returns the full paths that a model could mean.
func (r *place) meanings(p *Pass, granted []string) []string {
	path := filepath.Clean(r.Path)
	if filepath.IsAbs(path) {
		return []string{path}
	}
	meanings := startingIn(granted, path)
	isMissing := func(path string) bool { return !exists(path) }
	switch {
	case r.syscall == adblob.FileWrite: // It may mean a file that it has read, in a folder that it can't write to.
		readable := startingIn(pathsOf(p.grants(adblob.FileRead)), path)
		meanings = append(meanings, slices.DeleteFunc(readable, isMissing)...)
	case slices.ContainsFunc(meanings, exists):
		meanings = slices.DeleteFunc(meanings, isMissing)
	default:
		meanings = meanings[:min(1, len(meanings))]
	}
	slices.Sort(meanings)
	return slices.Compact(meanings)
}

// startingIn returns where a relative path leads from each of some granted ones. With /home/ann/notes
// granted, notes/a is /home/ann/notes/a, and also /home/ann/notes/notes/a if there is such a folder.
func startingIn(granted []string, relative string) (paths []string) {
	first, _, _ := strings.Cut(relative, "/")
	for _, root := range granted {
		overlapping := overlap(root, relative)
		if overlapping != "" {
			paths = append(paths, overlapping)
		}
		info, err := os.Stat(root)
		if isFile := err == nil && !info.IsDir(); !isFile && (overlapping == "" || exists(filepath.Join(root, first))) {
			paths = append(paths, filepath.Join(root, relative))
		}
	}
	return paths
}

// overlap returns the full path of a relative one that begins with the last names of a granted one, or else "".
func overlap(root, relative string) string {
	root = filepath.Clean(root)
	for dir := root; dir != "/"; {
		dir = filepath.Dir(dir)
		if path := filepath.Join(dir, relative); files.Within(path, root) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var foreignStart = regexp.MustCompile(`^(~[\w.-]*|\$\{?\w+\}?|%\w+%|[A-Za-z]:)/`)

// refuseSpelling only suggests a path, since the daemon can't know whose home or which folder a model has in mind.
func (r *place) refuseSpelling(granted []string) error {
	const rule = "a path is taken as it is written, without ~, variables, quotes, backslashes or file://"
	path := strings.NewReplacer(`\ `, " ", `\`, "/").Replace(strings.Trim(r.Path, " \t\r\n\"'`<>"))
	if address, err := url.Parse(path); err == nil && address.Scheme == "file" {
		path = address.Path
	}
	path = foreignStart.ReplaceAllString(path, "")
	for _, root := range granted {
		if full := overlap(root, path); full != "" && !isForeign(full) {
			return fault.New(fault.Invalid, "%s; if you mean %s, write that", rule, full)
		}
	}
	return fault.New(fault.Invalid, "%s; give the full path, which has to be in %s", rule, strings.Join(granted, " or "))
}
