// Package config reads the daemon's configuration: what descriptors can name and not see.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/plain"
)

// File is the configuration. Its zero value is the default.
type File struct {
	Secrets    map[string]string    `yaml:"secrets"`
	MCPServers map[string]MCPServer `yaml:"mcpServers"`
	Models     map[string]Model     `yaml:"models"`
	Users      map[string]Ceiling   `yaml:"users"`
	Groups     map[string][]string  `yaml:"groups"`
	Learning   Learning             `yaml:"learning"`

	Ceilings map[uint32]Ceiling  `yaml:"-"` // Users, by uid
	Members  map[string][]uint32 `yaml:"-"` // Groups, by uid
}

func defaultFile() string {
	base, _ := os.UserConfigDir()
	return filepath.Join(cmp.Or(base, "/etc"), "dshfs", "config.yaml")
}

// DefaultPaths returns the default file's folder, and the file too, since it may be a link to elsewhere.
func DefaultPaths() []string { return []string{filepath.Dir(defaultFile()), defaultFile()} }

// Path returns the file that Load reads.
func Path(given string) string { return cmp.Or(given, defaultFile()) }

// Load reads a file, or with "" the default one if it exists.
func Load(path string) (*File, error) {
	f, name := &File{}, Path(path)
	data, err := os.ReadFile(name)
	if err != nil && (path != "" || !errors.Is(err, os.ErrNotExist)) {
		return nil, fmt.Errorf("can't read the configuration: %w", err)
	}
	if err := f.read(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

var (
	quotedValue  = regexp.MustCompile(" `[^`]*`") // which may be the start of a secret
	unknownField = regexp.MustCompile(`field (.*) not found in type \S+`)
	variable     = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)
	numberField  = regexp.MustCompile(`^([a-z_]*(tokens|seconds|mb|requests)|agents|priority)$`)
	keyName      = regexp.MustCompile(`(?i)(key|token|secret|password|authorization)$`)
	secretName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (f *File) read(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(f); err != nil && !errors.Is(err, io.EOF) {
		message := unknownField.ReplaceAllString(quotedValue.ReplaceAllString(err.Error(), ""), "there is no field $1 here (names are case-sensitive)")
		return adblob.SyntaxError(errors.New(plain.Squeeze(strings.TrimPrefix(message, "yaml: unmarshal errors:"))))
	}
	if err := refuseFractions(data); err != nil {
		return err
	}
	if rest := new(any); decoder.Decode(rest) == nil && *rest != nil {
		return errors.New("a second document begins; remove the --- before it")
	}
	return cmp.Or(f.checkSecrets(), f.checkServers(), f.checkModels(), f.checkUsers(), f.checkLearning())
}

// refuseFractions finds the numbers that the library has cut short, such as a budget of 0.5, which would be none.
func refuseFractions(data []byte) error {
	var root yaml.Node
	_ = yaml.Unmarshal(data, &root)
	for nodes := []*yaml.Node{&root}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Content...) {
		for pair := range slices.Chunk(nodes[0].Content, 2) {
			if len(pair) == 2 && pair[1].Tag == "!!float" && numberField.MatchString(pair[0].Value) {
				if _, whole := adblob.ParseInteger(pair[1].Value); !whole {
					return fmt.Errorf("line %d: %s must be a whole number", pair[1].Line, pair[0].Value)
				}
			}
		}
	}
	return nil
}

// Hidden returns the values that no result may show, by name: the secrets, and the keys of models and MCP servers.
func (f *File) Hidden() map[string]string {
	const shortestKey = 16 // Servers that need none are given a word such as EMPTY.
	hidden := map[string]string{}
	note := func(name, value string) {
		if len(value) >= shortestKey && !slices.Contains(slices.Collect(maps.Values(f.Secrets)), value) {
			hidden[name] = value
		}
	}
	noteKeys := func(owner string, values map[string]string) {
		for name, value := range keysIn(values) {
			note(owner+"."+name, value)
		}
	}
	for name, m := range f.Models {
		note(name+".api_key", m.APIKey)
		noteKeys(name, m.Headers)
	}
	for name, s := range f.MCPServers {
		note(name+".clientSecret", s.OAuth.Secret)
		noteKeys(name, s.Env)
		noteKeys(name, s.Headers)
	}
	maps.Copy(hidden, f.Secrets)
	return hidden
}

// keysIn returns those of some headers or variables that are keys, by their names.
func keysIn(values map[string]string) map[string]string {
	keys := map[string]string{}
	for name, value := range values {
		if keyName.MatchString(name) {
			keys[name] = strings.TrimPrefix(value, "Bearer ")
		}
	}
	return keys
}

// expand replaces each ${NAME} by that secret, or else by that variable of the environment.
// It also takes ${env:NAME} and ${NAME:-DEFAULT}, as other MCP clients do.
func expand(text *string, secrets map[string]string) (err error) {
	*text = variable.ReplaceAllStringFunc(*text, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, otherwise := parts[1], parts[2]
		value := cmp.Or(secrets[name], os.Getenv(name), strings.TrimPrefix(otherwise, ":-"))
		if value == "" && otherwise == "" {
			err = fmt.Errorf("%s is neither a secret nor set in the daemon's environment", reference)
		}
		return value
	})
	return err
}

func expandAll(values, secrets map[string]string) (err error) {
	for key, value := range values {
		err = cmp.Or(err, expand(&value, secrets))
		values[key] = value
	}
	return err
}

func (f *File) checkSecrets() error {
	const shortest = 4 // or hiding it would garble ordinary text
	if err := expandAll(f.Secrets, nil); err != nil {
		return fmt.Errorf("secrets: %w", err)
	}
	for name, value := range f.Secrets {
		if f.Secrets[name] = strings.TrimSpace(value); !secretName.MatchString(name) || len(f.Secrets[name]) < shortest {
			return fmt.Errorf("secrets: %q needs a name fit for an environment variable, and a value of at least %d characters", name, shortest)
		}
	}
	return nil
}
