package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// MCPServer is a program or an address, in the form that other MCP clients take.
type MCPServer struct {
	Type    string            `yaml:"type"`
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Dir     string            `yaml:"cwd"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	OAuth   OAuth             `yaml:"oauth"`

	Disabled     bool     `yaml:"disabled"`
	IncludeTools []string `yaml:"includeTools"`
	ExcludeTools []string `yaml:"excludeTools"`

	// These are other clients' names for some of the above.
	ServerURL     string   `yaml:"serverUrl"`
	HTTPURL       string   `yaml:"httpUrl"`
	TransportType string   `yaml:"transportType"`
	Enabled       *bool    `yaml:"enabled"`
	DisabledTools []string `yaml:"disabledTools"`

	// Ignored has the keys that mean nothing here. None of them can widen a grant.
	Ignored map[string]yaml.Node `yaml:",inline"`
}

// OAuth is for a server at which a client has to be registered beforehand.
type OAuth struct {
	ID           string `yaml:"clientId"`
	Secret       string `yaml:"clientSecret"`
	CallbackPort uint16 `yaml:"callbackPort"`

	Ignored map[string]yaml.Node `yaml:",inline"`
}

// Offers reports whether the configuration lets a tool be granted.
func (s MCPServer) Offers(tool string) bool {
	return (s.IncludeTools == nil || slices.Contains(s.IncludeTools, tool)) && !slices.Contains(s.ExcludeTools, tool)
}

// IgnoredKeys returns the names of those that the server has.
func (s MCPServer) IgnoredKeys() []string {
	keys := slices.Sorted(maps.Keys(s.Ignored))
	for _, key := range slices.Sorted(maps.Keys(s.OAuth.Ignored)) {
		keys = append(keys, "oauth."+key)
	}
	return keys
}

// Warnings returns what a person should know of a file that was accepted.
func (f *File) Warnings() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(f.MCPServers)) {
		if keys := f.MCPServers[name].IgnoredKeys(); keys != nil {
			lines = append(lines, fmt.Sprintf("mcpServers: %q: ignoring %s", name, strings.Join(keys, ", ")))
		}
	}
	return lines
}

func (f *File) checkServers() error {
	for name, s := range f.MCPServers {
		if err := s.check(f.Secrets); err != nil {
			return fmt.Errorf("mcpServers: %q: %w", name, err)
		}
		f.MCPServers[name] = s
	}
	return nil
}

// narrowingKeys take something away, so it would be a loss if one were ignored for its spelling.
var narrowingKeys = []string{"disabled", "enabled", "includeTools", "excludeTools", "disabledTools"}

func (s *MCPServer) check(secrets map[string]string) error {
	s.URL = cmp.Or(s.URL, s.ServerURL, s.HTTPURL)
	s.Type = cmp.Or(s.Type, s.TransportType)
	s.Disabled = s.Disabled || s.Enabled != nil && !*s.Enabled
	s.ExcludeTools = append(s.ExcludeTools, s.DisabledTools...)
	for key := range s.Ignored {
		isMeant := func(known string) bool { return strings.EqualFold(known, strings.ReplaceAll(key, "_", "")) }
		if i := slices.IndexFunc(narrowingKeys, isMeant); i >= 0 {
			return fmt.Errorf("write %s as %s", key, narrowingKeys[i])
		}
	}
	if s.Disabled {
		return nil
	}
	texts := []*string{&s.URL, &s.Command, &s.Dir, &s.OAuth.ID, &s.OAuth.Secret}
	for i := range s.Args {
		texts = append(texts, &s.Args[i])
	}
	for _, text := range texts {
		if err := expand(text, secrets); err != nil {
			return err
		}
	}
	if (s.Command != "") == (s.URL != "") || s.URL != "" && !IsRemote(s.URL) {
		return errors.New("it needs either a command, or a url that begins with http:// or https:// (names are case-sensitive)")
	}
	return errors.Join(expandAll(s.Env, secrets), expandAll(s.Headers, secrets))
}
