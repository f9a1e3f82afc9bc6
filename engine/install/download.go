package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dshfs/dshfs/fault"
)

// silence is how long a server may send nothing.
const silence = 2 * time.Minute

// A download is a file and how to know that it came whole.
type download struct {
	url, token string
	digest     string
	hash       func() hash.Hash // nil for SHA-256
}

// statusError is a server's answer that asking again won't change.
type statusError struct {
	url  string
	code int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s: %d %s", e.url, e.code, http.StatusText(e.code))
}

// get asks for a URL from an offset on. The client drops the token at a redirect to another host.
func get(ctx context.Context, url, token string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil && response.StatusCode/100 != 2 {
		return nil, errors.Join(&statusError{url, response.StatusCode}, response.Body.Close())
	}
	return response, err
}

// fetch downloads to path, going on from where an earlier try stopped.
func (in *Installer) fetch(ctx context.Context, d download, path string) error {
	if exists(path) {
		return nil
	}
	file, err := os.OpenFile(path+".part", os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	for progressed := true; progressed; {
		var n int64
		n, err = in.fetchRest(ctx, d, file)
		progressed = err != nil && n > 0 && ctx.Err() == nil
	}
	if status, ok := errors.AsType[*statusError](err); err != nil && (!ok || status.code != http.StatusRequestedRangeNotSatisfiable) {
		return fmt.Errorf("downloading %s: %w", filepath.Base(path), err)
	}
	if err := d.verify(file.Name()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return errors.Join(file.Sync(), os.Rename(file.Name(), path))
}

// fetchRest returns by how many bytes the file has grown.
func (in *Installer) fetchRest(ctx context.Context, d download, file *os.File) (int64, error) {
	had, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	ctx, cancel, watchdog := fault.Silence(ctx, silence, fmt.Errorf("the server sent nothing for %v", silence))
	defer cancel(nil)

	response, err := get(ctx, d.url, d.token, had)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	start := had
	if response.StatusCode != http.StatusPartialContent {
		if start, err = 0, file.Truncate(0); err != nil {
			return 0, err
		}
	}
	bar := in.bar(filepath.Base(d.url), max(-1, start+response.ContentLength))
	defer bar.Exit()
	_ = bar.Set64(start)
	n, err := io.Copy(io.MultiWriter(file, bar, postponer{watchdog}), response.Body)
	return start + n - had, err
}

type postponer struct{ *time.Timer }

func (p postponer) Write(data []byte) (int, error) {
	p.Reset(silence)
	return len(data), nil
}

func (d download) verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if d.hash != nil {
		sum = d.hash()
	}
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != d.digest {
		return fmt.Errorf("%s came with the checksum %s, not %s; try again", d.url, got, d.digest)
	}
	return nil
}
