package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// DefaultEmbeddings is small, quick on a CPU, and made for comparing sentences.
const DefaultEmbeddings = "hf:sentence-transformers/all-MiniLM-L6-v2"

// Learning is how lessons are found, and where what is learned is shared.
type Learning struct {
	Embeddings  Model  `yaml:"embeddings"`
	Remote      string `yaml:"remote"`       // a git URL
	PullRequest string `yaml:"pull_request"` // a shell command
	SyncSeconds uint32 `yaml:"sync_seconds"`
}

func (f *File) checkLearning() error {
	l := &f.Learning
	l.Embeddings.Ref = cmp.Or(l.Embeddings.Ref, DefaultEmbeddings)
	err := cmp.Or(l.Embeddings.check(f.Secrets), expand(&l.Remote, f.Secrets))
	if l.PullRequest != "" && l.Remote == "" {
		err = errors.New("pull_request needs a remote to push to")
	} else if l.Remote != "" && !strings.HasPrefix(l.Remote, "/") && !strings.Contains(l.Remote, ":") {
		err = errors.New("remote must be a git URL or an absolute path")
	}
	if err != nil {
		return fmt.Errorf("learning: %w", err)
	}
	return nil
}
