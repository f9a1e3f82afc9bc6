package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
)

// Model is a REF, with how to use it.
type Model struct {
	Ref         string   `yaml:"ref"`
	CacheTokens uint32   `yaml:"cache_tokens"`
	IdleSeconds uint32   `yaml:"idle_seconds"`
	Devices     []uint32 `yaml:"devices"` // GPUs, by their numbers in gpu/; nil for all
	Template    string   `yaml:"template"`
	ToolFormat  string   `yaml:"tool_format"`

	APIKey      string            `yaml:"api_key"`
	MaxRequests uint32            `yaml:"max_requests"`
	Window      uint32            `yaml:"window_tokens"`
	Priority    string            `yaml:"priority"` // the kind of server, if it takes one
	Headers     map[string]string `yaml:"headers"`
	ExtraBody   map[string]any    `yaml:"extra_body"`

	// Chat has the template's text, and the tool format.
	Chat chat.Options `yaml:"-"`
}

// UnmarshalYAML also takes a REF alone.
func (m *Model) UnmarshalYAML(decode func(any) error) error {
	if decode(&m.Ref) == nil {
		return nil
	}
	type model Model
	return decode((*model)(m))
}

// IsRemote reports whether a REF is a server's.
func IsRemote(ref string) bool {
	return strings.HasPrefix(ref, "http://") || strings.HasPrefix(ref, "https://")
}

// Keys returns the values that are sent to the model's server, and that no error may show.
func (m Model) Keys() []string {
	keys := append(slices.Collect(maps.Values(keysIn(m.Headers))), m.APIKey)
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

func (f *File) checkModels() error {
	for name, m := range f.Models {
		if err := m.check(f.Secrets); err != nil {
			return fmt.Errorf("models: %q: %w", name, err)
		}
		f.Models[name] = m
	}
	return nil
}

func (m *Model) check(secrets map[string]string) error {
	if IsRemote(m.Ref) {
		return m.checkRemote(secrets)
	}
	m.Chat.CallFormat = strings.ToLower(m.ToolFormat)
	switch {
	case !strings.HasPrefix(m.Ref, "hf:") && !filepath.IsAbs(m.Ref):
		return errors.New("its ref must be a GGUF file's absolute path, hf:OWNER/REPO[:QUANT] or http(s)://HOST/v1#MODEL")
	case m.Headers != nil || m.ExtraBody != nil:
		return errors.New("headers and extra_body are for a model on a server")
	case m.ToolFormat != "" && !slices.Contains(chat.CallFormats(), m.Chat.CallFormat):
		return fmt.Errorf("its tool_format must be one of %s, or be left out", strings.Join(chat.CallFormats(), ", "))
	case m.Template == "":
		return nil
	case !filepath.IsAbs(m.Template):
		return errors.New("its template must be a Jinja file's absolute path")
	}
	text, err := os.ReadFile(m.Template)
	m.Chat.Template = strings.ReplaceAll(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n", "\n")
	return err
}

func (m *Model) checkRemote(secrets map[string]string) error {
	m.Priority = strings.ToLower(m.Priority)
	if m.Priority != "" && m.Priority != "vllm" && m.Priority != "sglang" {
		return errors.New("its priority must be vllm or sglang, or be left out")
	}
	if m.Template != "" || m.ToolFormat != "" {
		return errors.New("template and tool_format are for a local model; a server has its own")
	}
	if _, err := json.Marshal(m.ExtraBody); err != nil {
		return fmt.Errorf("its extra_body is not JSON: %w", err)
	}
	for _, own := range []string{"messages", "tools"} {
		if _, set := m.ExtraBody[own]; set {
			return fmt.Errorf("its extra_body can't set %s", own)
		}
	}
	return errors.Join(expand(&m.APIKey, secrets), expandAll(m.Headers, secrets))
}
