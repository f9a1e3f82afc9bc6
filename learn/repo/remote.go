package repo

import (
	"context"
	"strings"
)

const fetched = "refs/remotes/shared/"

// Fetch returns the commits of the remote's branches, by their full names there.
func (r Repo) Fetch(ctx context.Context) (map[string]string, error) {
	if _, err := r.run(ctx, "", "fetch", "--quiet", "--prune", "--no-tags", "--no-auto-gc", "shared", "+refs/heads/*:"+fetched+"*"); err != nil {
		return nil, err
	}
	refs, err := r.Refs(fetched)
	branches := map[string]string{}
	for ref, commit := range refs {
		branches["refs/heads/"+strings.TrimPrefix(ref, fetched)] = commit
	}
	return branches, err
}

// CopyTo makes another with the same refs, if this one exists.
func (r Repo) CopyTo(ctx context.Context, other Repo) error {
	if !r.Exists() {
		return nil
	}
	err := other.Create()
	if err == nil {
		_, err = other.run(ctx, "", "fetch", "--quiet", r.Dir, "+refs/*:refs/*")
	}
	return err
}

// Push moves a branch of the remote forward to a commit, or with "" deletes it.
func (r Repo) Push(ctx context.Context, branch, commit string) error {
	_, err := r.run(ctx, "", "push", "--quiet", "shared", commit+":"+branch)
	return err
}
