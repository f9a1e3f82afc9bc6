// Package repo is a bare git repository, changed one whole commit at a time through git itself,
// which brings the user's own credentials for a remote. Only one goroutine may change a branch at a time.
package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/plain"
)

// Main is the branch that is in force.
const Main = "refs/heads/main"

// emptyTree stands for the revision "", before any commit.
const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// Repo is one, which need not exist yet.
type Repo struct {
	Dir    string
	Remote string // a URL, or ""
}

func (r Repo) run(ctx context.Context, input string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", r.Dir, "--literal-pathspecs"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = "/", strings.NewReader(input), &complaint, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that nothing asks for a password on a terminal
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=core.fsync", "GIT_CONFIG_VALUE_0=objects,reference",
		"GIT_CONFIG_KEY_1=gc.autoDetach", "GIT_CONFIG_VALUE_1=false",
		"GIT_CONFIG_KEY_2=remote.shared.url", "GIT_CONFIG_VALUE_2="+r.Remote)
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %.500s", args[0], err, plain.Squeeze(complaint.String()))
	}
	return string(output), nil
}

func (r Repo) git(args ...string) (string, error) { return r.run(context.Background(), "", args...) }

// Exists reports whether it has been made.
func (r Repo) Exists() bool {
	_, err := os.Stat(r.Dir)
	return err == nil
}

// Create makes it, whole or not at all, unless it exists.
func (r Repo) Create() error {
	if r.Exists() {
		return nil
	}
	partial := Repo{Dir: r.Dir + ".partial"}
	if err := cmp.Or(os.RemoveAll(partial.Dir), os.Mkdir(partial.Dir, 0o700)); err != nil {
		return err
	}
	if _, err := partial.git("init", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1"); err != nil {
		return err
	}
	return os.Rename(partial.Dir, r.Dir)
}

// Unlock removes the locks of a git that was killed. None may be running.
func (r Repo) Unlock() error {
	return filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "objects":
			return fs.SkipDir
		case strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}

// Tidy packs what has piled up.
func (r Repo) Tidy(ctx context.Context) error {
	_, err := r.run(ctx, "", "gc", "--auto", "--quiet")
	return err
}

// Refs returns the commits of the refs in a folder of them, or of one ref, by their full names.
func (r Repo) Refs(prefix string) (map[string]string, error) {
	if !r.Exists() {
		return nil, nil
	}
	output, err := r.git("for-each-ref", "--format=%(refname) %(objectname)", prefix)
	refs := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(output), 2) {
		refs[pair[0]] = pair[1]
	}
	return refs, err
}

// Resolve returns a ref's commit, or "".
func (r Repo) Resolve(ref string) (string, error) {
	refs, err := r.Refs(ref)
	return refs[ref], err
}

// Has reports whether a commit is in the repository.
func (r Repo) Has(commit string) bool {
	_, err := r.git("cat-file", "-e", commit)
	return err == nil
}

// Move changes a ref if it is still at a commit. From "" it makes one, and to "" it deletes one.
func (r Repo) Move(ref, from, to string) error {
	args := []string{"update-ref", ref, to, from}
	if to == "" {
		args = []string{"update-ref", "-d", ref, from}
	}
	_, err := r.git(args...)
	return err
}

// An Edit gives a path a text or a blob. With neither it deletes the file.
type Edit struct {
	Path, Text string
	mode, blob string
}

// Deletes reports whether it does.
func (e Edit) Deletes() bool { return e.Text == "" && e.blob == "" }

// Diff returns the edits that lead from one revision to another, within some paths if any are given. They have no texts yet.
func (r Repo) Diff(from, to string, paths ...string) (edits []Edit, err error) {
	if from == to {
		return nil, nil
	}
	output, err := r.git(slices.Concat([]string{"diff-tree", "-r", "-z", "--no-renames", cmp.Or(from, emptyTree), cmp.Or(to, emptyTree), "--"}, paths)...)
	for parts := strings.Split(output, "\x00"); len(parts) > 1; parts = parts[2:] {
		edit := Edit{Path: parts[1]}
		if fields := strings.Fields(parts[0]); fields[4] != "D" { // the modes, the blobs and the status
			edit.mode, edit.blob = fields[1], fields[3]
		}
		edits = append(edits, edit)
	}
	return edits, err
}

// Patch returns a diff for people.
func (r Repo) Patch(from, to string) (string, error) {
	return r.git("diff-tree", "-p", "--text", cmp.Or(from, emptyTree), to)
}

// Read gives edits their texts.
func (r Repo) Read(edits []Edit) error {
	var blobs strings.Builder
	for _, e := range edits {
		if e.blob != "" {
			blobs.WriteString(e.blob + "\n")
		}
	}
	if blobs.Len() == 0 {
		return nil
	}
	rest, err := r.run(context.Background(), blobs.String(), "cat-file", "--batch=%(objectsize)")
	for i := 0; err == nil && i < len(edits); i++ {
		if edits[i].blob == "" {
			continue
		}
		header, body, _ := strings.Cut(rest, "\n")
		size, sizeErr := strconv.Atoi(header)
		if sizeErr != nil {
			return fmt.Errorf("%s is damaged (%s); see git fsck", r.Dir, header)
		}
		edits[i].Text, rest = body[:size], body[size+1:]
	}
	return err
}

var pathQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Commit applies edits to the first parent, which may be "", and moves a ref on to that. It fails if the ref has moved elsewhere.
func (r Repo) Commit(ref, message string, edits []Edit, parents ...string) (string, error) {
	var script strings.Builder
	message = strings.ReplaceAll(message, "\x00", "") + "\n"
	fmt.Fprintf(&script, "commit %s\nmark :1\ncommitter dshfs <dshfs@localhost> %d +0000\ndata %d\n%s", ref, time.Now().Unix(), len(message), message)
	for i, parent := range parents {
		if parent != "" {
			fmt.Fprintln(&script, []string{"from", "merge"}[min(i, 1)], parent)
		}
	}
	for _, e := range edits {
		switch path := pathQuoter.Replace(e.Path); {
		case e.Deletes():
			fmt.Fprintf(&script, "D \"%s\"\n", path)
		case e.blob != "":
			fmt.Fprintf(&script, "M %s %s \"%s\"\n", e.mode, e.blob, path)
		default:
			fmt.Fprintf(&script, "M 644 inline \"%s\"\ndata %d\n%s\n", path, len(e.Text), e.Text)
		}
	}
	if err := r.Create(); err != nil {
		return "", err
	}
	commit, err := r.run(context.Background(), script.String()+"\nget-mark :1\ndone\n", "fast-import", "--done", "--quiet")
	return strings.TrimSpace(commit), err
}

// A Change is a commit, as seen from its first parent.
type Change struct {
	Commit, Parent string
	Time           time.Time
	Title, Body    string
}

// Show returns one commit.
func (r Repo) Show(commit string) (Change, error) {
	changes, err := r.log("--max-count=1", commit)
	return cmp.Or(changes...), err
}

// Log returns the changes that lead to a commit and touch a path, newest first; at most so many, unless that is negative.
func (r Repo) Log(commit, path string, most int) ([]Change, error) {
	if commit == "" {
		return nil, nil
	}
	return r.log(fmt.Sprint("--max-count=", most), commit, "--", path)
}

func (r Repo) log(args ...string) (changes []Change, err error) {
	output, err := r.git(append([]string{"log", "--no-show-signature", "--first-parent", "-z", "--format=%H %ct %P%n%B"}, args...)...)
	for entry := range strings.SplitSeq(output, "\x00") {
		header, message, _ := strings.Cut(entry, "\n")
		if fields := append(strings.Fields(header), ""); len(fields) > 2 {
			seconds, _ := strconv.ParseInt(fields[1], 10, 64)
			title, body, _ := strings.Cut(message, "\n")
			changes = append(changes, Change{fields[0], fields[2], time.Unix(seconds, 0), title, strings.TrimSpace(body)})
		}
	}
	return changes, err
}

// Merge brings a commit into Main. Where both have changed a file, that commit's version holds.
func (r Repo) Merge(theirs, message string) error {
	ours, err := r.Resolve(Main)
	if err != nil || theirs == "" {
		return err
	}
	base := ""
	if ours != "" {
		base, err = r.git("merge-base", ours, theirs)
		if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) { // which is for no common history
			return err
		}
	}
	switch strings.TrimSpace(base) {
	case theirs:
		return nil
	case ours:
		return r.Move(Main, ours, theirs)
	}
	edits, err := r.Diff(strings.TrimSpace(base), theirs)
	if err == nil {
		_, err = r.Commit(Main, message, edits, ours, theirs)
	}
	return err
}
