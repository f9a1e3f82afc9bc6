package adblob

import "slices"

// The names that other packages act on.
const (
	Think        = "sys_llm_think"
	MaxPromptLen = "max_prompt_len"
	MaxTokens    = "max_tokens"
)

type syscall struct {
	name     string
	params   []string // in the order of their bits in a blob
	limits   []string // in the order of their places in a blob; at most three
	fields   []string // of Capability, that apply beside syscall, params, limits and approve
	required []string // of those
}

// syscalls has their ids in a blob, from 1. Blobs outlive releases, so only append, here and in each entry.
var syscalls = []syscall{
	{name: Think, params: []string{"prompt", "max_tokens"}, limits: []string{MaxPromptLen, MaxTokens}},
	{name: "sys_http_get", params: []string{"url", "timeout_ms"}, limits: []string{"max_url_len", "max_timeout_ms"}, fields: []string{"hosts", "trusted"}},
	{name: "sys_file_read", params: []string{"path"}, limits: []string{"max_read_size"}, fields: []string{"paths", "trusted"}, required: []string{"paths"}},
	{name: "sys_file_list", params: []string{"path"}, fields: []string{"paths", "trusted"}, required: []string{"paths"}},
	{name: "sys_file_write", params: []string{"path", "content"}, limits: []string{"max_write_size"}, fields: []string{"paths"}, required: []string{"paths"}},
	{name: "sys_exec", params: []string{"argv"}, fields: []string{"commands", "paths", "network", "secrets", "trusted"}, required: []string{"commands"}},
	{name: "sys_agent_ask", params: []string{"agent", "prompt"}, fields: []string{"agents", "trusted"}, required: []string{"agents"}},
	{name: "sys_mcp_call", params: []string{"tool", "arguments"}, fields: []string{"server", "tools", "trusted"}, required: []string{"server"}},
	{name: "sys_tool_create", params: []string{"name", "source", "tests"}},
}

func syscallIndex(name string) int {
	return slices.IndexFunc(syscalls, func(s syscall) bool { return s.name == name })
}
