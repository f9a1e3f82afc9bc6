// Package token keeps who may come in over TCP, and the identity that the server shows
// them, as files in the state folder. A running daemon reads them at each use.
//
// A token is a secret, a dot, and the digest of the server's key, so that a client needs nothing else.
package token

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const idLength = 12

// Folder is a state folder.
type Folder string

// Info is what is kept of a token.
type Info struct {
	ID      string
	User    uint32
	Created time.Time
	file    string
}

func (f Folder) tokens() string { return filepath.Join(string(f), "tokens") }

// file is named by the secret's hash, which is all that is stored of it.
func (f Folder) file(token string) string {
	secret, _, _ := strings.Cut(token, ".")
	return fmt.Sprintf("%s/%x", f.tokens(), sha256.Sum256([]byte(secret)))
}

// CopyTo gives another folder the identity and the tokens, so that clients need no new ones.
func (f Folder) CopyTo(other string) error {
	all, err := f.List()
	files := []string{f.identityFile()}
	for _, token := range all {
		files = append(files, token.file)
	}
	for _, file := range files {
		data, readErr := os.ReadFile(file)
		if readErr == nil {
			err = errors.Join(err, create(filepath.Join(other, strings.TrimPrefix(file, filepath.Clean(string(f)))), data))
		} else if !errors.Is(readErr, os.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return err
}

// New returns a token for a user. It can't be had again.
func (f Folder) New(user uint32) (string, error) {
	identity, err := f.identity()
	if err != nil {
		return "", err
	}
	token := rand.Text() + "." + digest(identity.Leaf)
	return token, create(f.file(token), fmt.Appendln(nil, user))
}

// Find returns what is kept of a token that has not been revoked.
func (f Folder) Find(token string) (Info, error) { return readInfo(f.file(token)) }

// Live reports whether the token has not been revoked since.
func (i Info) Live() bool {
	_, err := os.Stat(i.file)
	return err == nil
}

func readInfo(file string) (Info, error) {
	stat, err := os.Stat(file)
	if err != nil {
		return Info{}, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return Info{}, err
	}
	user, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return Info{}, fmt.Errorf("%s is damaged; delete it", file)
	}
	return Info{stat.Name()[:idLength], uint32(user), stat.ModTime(), file}, nil
}

// List returns the tokens that can be read, oldest first, and what is wrong with any others.
func (f Folder) List() (all []Info, err error) {
	entries, err := os.ReadDir(f.tokens())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if len(entry.Name()) != 2*sha256.Size {
			continue
		}
		info, bad := readInfo(filepath.Join(f.tokens(), entry.Name()))
		if err = errors.Join(err, bad); bad == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b Info) int { return a.Created.Compare(b.Created) })
	return all, err
}

// Revoke deletes the token that has this ID.
func (f Folder) Revoke(id string) error {
	all, err := f.List()
	for _, info := range all {
		if info.ID == id {
			return errors.Join(os.Remove(info.file), syncFolder(f.tokens()))
		}
	}
	return errors.Join(fmt.Errorf("%s has no token with the ID %.20q; see dshfs token list", f, id), err)
}

// create makes a private file, whole or not at all. It fails if there is one.
func create(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".new")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Link(file.Name(), path), syncFolder(dir))
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
