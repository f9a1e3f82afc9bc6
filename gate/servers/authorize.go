package servers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/plain"
)

// Authorize has a person log in to a server in a browser, and stores the tokens.
// A browser on another machine can't come back to this one, so its last address may be typed in.
func (l *Login) Authorize(ctx context.Context, server config.MCPServer, in io.Reader, out io.Writer) error {
	challenge, err := challengeOf(ctx, server)
	if err != nil {
		return err
	}
	defer challenge.Body.Close()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", server.OAuth.CallbackPort))
	if err != nil {
		return err
	}
	defer listener.Close()

	options := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL:           fmt.Sprintf("http://%s/callback", listener.Addr()),
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			fmt.Fprintf(out, "Open this in a browser:\n\n%s\n\n", plain.Line(args.URL))
			fmt.Fprintln(out, "If the browser is on another machine, its last page will fail to load. Paste that page's address here.")
			return awaitCode(ctx, args.URL, listener, in)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), l.save(credentials{client, token})
		},
	}
	identify(options, server.OAuth)
	handler, err := auth.NewAuthorizationCodeHandler(options)
	if err != nil {
		return err
	}
	return handler.Authorize(ctx, challenge.Request, challenge)
}

// challengeOf returns a server's refusal of a stranger, which says where to log in.
func challengeOf(ctx context.Context, server config.MCPServer) (*http.Response, error) {
	method, body := http.MethodPost, `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`
	if strings.EqualFold(server.Type, "sse") {
		method, body = http.MethodGet, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, server.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The URL may hold a key.
	}
	if response.StatusCode != http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, fmt.Errorf("it asks for no login, but answers %s", plain.Line(response.Status))
	}
	return response, nil
}

// identify registers dshfs with the server, unless the configuration has a client that is registered.
func identify(options *auth.AuthorizationCodeHandlerConfig, client config.OAuth) {
	if client.ID == "" {
		options.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "dshfs",
			RedirectURIs:            []string{options.RedirectURL},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
		}}
		return
	}
	options.PreregisteredClient = &oauthex.ClientCredentials{ClientID: client.ID}
	if client.Secret != "" {
		options.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: client.Secret}
	}
}

// awaitCode takes the first redirect that belongs to this login, from the browser or from the keyboard.
func awaitCode(ctx context.Context, loginURL string, listener net.Listener, in io.Reader) (*auth.AuthorizationResult, error) {
	state := queryOf(loginURL).Get("state")
	redirects := make(chan url.Values, 1)
	take := func(query url.Values) bool {
		if query.Get("state") != state {
			return false
		}
		select {
		case redirects <- query:
		default:
		}
		return true
	}
	page := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !take(r.URL.Query()) {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, "You can close this page, and go back to dshfs.")
	})}
	go func() { _ = page.Serve(listener) }()
	defer func() {
		soon, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = page.Shutdown(soon)
	}()
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan() && !take(queryOf(strings.TrimSpace(lines.Text()))); {
		}
	}()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case query := <-redirects:
		if query.Has("error") {
			return nil, fmt.Errorf("the login was refused: %s", plain.Line(query.Get("error")+" "+query.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: state, Iss: query.Get("iss")}, nil
	}
}

func queryOf(address string) url.Values {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	return parsed.Query()
}
