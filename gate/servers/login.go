package servers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/oauth2"
)

// A Login is where the OAuth tokens for one URL are kept. Its file is read at each use, so a new login needs no restart.
type Login struct {
	file    string
	current atomic.Pointer[string] // the access token that was last sent
	renewal sync.Mutex             // A refresh token may be good for only one use.
}

// credentials are a login's file.
type credentials struct {
	Client *oauth2.Config `json:"client"`
	Token  *oauth2.Token  `json:"token"`
}

// NewLogin returns the one for a server's URL, in a state folder.
func NewLogin(state, url string) *Login {
	return &Login{file: filepath.Join(state, "logins", fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(url))))}
}

func (l *Login) save(c credentials) error {
	if err := os.MkdirAll(filepath.Dir(l.file), 0o700); err != nil {
		return err
	}
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return renameio.WriteFile(l.file, text, 0o600)
}

// Forget deletes the tokens, if there are any.
func (l *Login) Forget() error {
	if err := os.Remove(l.file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

var errLoggedOut = errors.New("there is no login that works")

// send makes a request with the access token, if there is one, and again with a new one if that is refused.
func (l *Login) send(request *http.Request) (*http.Response, error) {
	refused := ""
	for range 2 {
		token, err := l.token(request, refused)
		if err != nil {
			return nil, err
		}
		if token != "" {
			l.current.Store(&token)
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		_ = response.Body.Close()
		if token == "" {
			break
		}
		refused = token
		request = request.Clone(request.Context())
		if request.GetBody != nil {
			request.Body, _ = request.GetBody() // It is in memory.
		}
	}
	return nil, errLoggedOut
}

// token returns "" if nobody has logged in. It gets a new one in place of one that has expired, or been refused.
func (l *Login) token(request *http.Request, refused string) (string, error) {
	l.renewal.Lock()
	defer l.renewal.Unlock()
	text, err := os.ReadFile(l.file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var c credentials
	if json.Unmarshal(text, &c) != nil || c.Client == nil || c.Token == nil {
		return "", errLoggedOut
	}
	if c.Token.Valid() && c.Token.AccessToken != refused {
		return c.Token.AccessToken, nil
	}
	if c.Token.RefreshToken == "" {
		return "", errLoggedOut
	}
	// A renewal that was given up halfway could use the refresh token up, and lose the next.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), time.Minute)
	defer cancel()
	c.Token, err = c.Client.TokenSource(ctx, &oauth2.Token{RefreshToken: c.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return "", errLoggedOut
	}
	if err != nil {
		return "", err
	}
	return c.Token.AccessToken, l.save(c)
}

// hide is for a server that repeats its token.
func (l *Login) hide(text string) string {
	if token := l.current.Load(); token != nil {
		return strings.ReplaceAll(text, *token, "[token]")
	}
	return text
}
