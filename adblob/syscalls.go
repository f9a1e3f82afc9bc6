package adblob

import "slices"

// The names that other packages act on.
const (
	Think      = "sys_llm_think"
	HTTPGet    = "sys_http_get"
	FileRead   = "sys_file_read"
	FileList   = "sys_file_list"
	FileWrite  = "sys_file_write"
	Exec       = "sys_exec"
	AgentAsk   = "sys_agent_ask"
	MCPCall    = "sys_mcp_call"
	ToolCreate = "sys_tool_create"

	MaxPromptLen = "max_prompt_len"
	MaxTokens    = "max_tokens"
	MaxURLLen    = "max_url_len"
	MaxTimeoutMS = "max_timeout_ms"
	MaxReadSize  = "max_read_size"
	MaxWriteSize = "max_write_size"
	MaxProcesses = "max_processes"
)

type syscall struct {
	name     string
	params   []string // in the order of their bits in a blob
	limits   []string // in the order of their places in a blob; at most three
	fields   []string // of Capability, beside those that all take
	required []string // of those
}

// syscalls has their ids in a blob, from 1. Blobs outlive releases, so only append, here and in each entry.
var syscalls = []syscall{
	{name: Think, params: []string{"prompt", "max_tokens"}, limits: []string{MaxPromptLen, MaxTokens}},
	{name: HTTPGet, params: []string{"url", "timeout_ms"}, limits: []string{MaxURLLen, MaxTimeoutMS, MaxReadSize}, fields: []string{"hosts", "trusted"}},
	{name: FileRead, params: []string{"path"}, limits: []string{MaxReadSize}, fields: []string{"paths", "trusted"}, required: []string{"paths"}},
	{name: FileList, params: []string{"path"}, fields: []string{"paths", "trusted"}, required: []string{"paths"}},
	{name: FileWrite, params: []string{"path", "content"}, limits: []string{MaxWriteSize}, fields: []string{"paths"}, required: []string{"paths"}},
	{name: Exec, params: []string{"argv"}, limits: []string{MaxTimeoutMS, MaxReadSize, MaxProcesses},
		fields: []string{"commands", "paths", "read_only", "network", "hosts", "secrets", "trusted"}, required: []string{"commands"}},
	{name: AgentAsk, params: []string{"agent", "prompt"}, fields: []string{"agents", "trusted"}, required: []string{"agents"}},
	{name: MCPCall, params: []string{"tool", "arguments"}, fields: []string{"server", "tools", "trusted"}, required: []string{"server"}},
	{name: ToolCreate, params: []string{"name", "source", "tests"}},
}

func (s syscall) takes(field string) bool {
	return slices.Contains(s.fields, field) || slices.Contains([]string{"syscall", "params", "limits", "approve"}, field)
}

func syscallIndex(name string) int {
	return slices.IndexFunc(syscalls, func(s syscall) bool { return s.name == name })
}
