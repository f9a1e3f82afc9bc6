package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "secrets:\n  KEY: |\n    a$b-c\nmodels:\n  a: hf:o/r\n  b: {ref: 'http://h/v1#m', api_key: '${KEY}', priority: vLLM}\nusers:\n  7001:\n  7002: {tokens: 1_000, period: 24h}\n"
	var want File
	if err := want.read([]byte(clean)); err != nil || want.Models["b"].APIKey != "a$b-c" || want.Ceilings[7002].Period != 24*time.Hour || len(want.Ceilings) != 2 {
		t.Fatalf("%+v, %v", want, err)
	}
	for _, text := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "# 設定\n\n" + clean + "\n\n", strings.Replace(clean, "1_000", "1e3", 1)} {
		var got File
		if err := got.read([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	for text, want := range map[string]string{
		"\nmcpservers: {}":                                             "line 2: there is no field mcpservers",
		"models: {a: {ref: hf:o/r, key: x}}":                           "there is no field key",
		"secrets: hunter2":                                             "line 1",
		"secrets: {A: hunter2, a-b: hunter2}":                          `"a-b" needs a name`,
		"secrets: {A: '${DSHFS_NOT_SET}'}":                             "${DSHFS_NOT_SET} is neither",
		"mcpServers: {a: {args: [hunter2]}}":                           "either a command",
		"mcpServers: {a: {command: x, Disabled: true}}":                "write Disabled as disabled",
		"models: {a: {ref: hf:o/r, tool_format: xml}}":                 "one of gemma4, glm",
		"models: {a: {ref: hf:o/r, template: /no/such.jinja}}":         "no such file",
		"models: {a: {ref: 'http://h/v1#m', template: /t.jinja}}":      "for a local model",
		"models: {a: {ref: 'http://h/v1#m', extra_body: {tools: []}}}": "can't set tools",
		"models: {a: model.gguf}":                                      "absolute path",
		"users: {no-such-user: {}}":                                    "has no user",
		"users: {7001: {paths: [srv]}}":                                "not absolute",
		"users: {7001: {syscalls: [sys_exce]}}":                        "sys_exce",
		"users: {7001: {period: 1d}}":                                  "line 1",
		"users: {7001: {}}\n---\nsecrets: {}":                          "second document",
	} {
		if err := new(File).read([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestServersAsOtherClientsHaveThem(t *testing.T) {
	t.Setenv("TICKETS_KEY", "a-key-of-some-length")
	var f File
	err := f.read([]byte(`{"mcpServers": {
		"a": {"serverUrl": "https://h/mcp", "headers": {"X-Api-Key": "${env:TICKETS_KEY}"}, "alwaysAllow": ["x"], "timeout": 0.5},
		"b": {"command": "x", "args": ["${DSHFS_NOT_SET:-8080}", 1], "includeTools": ["x", "y"], "disabledTools": ["y"]},
		"c": {"command": "${DSHFS_NOT_SET}", "enabled": false}}}`))
	a, b, c := f.MCPServers["a"], f.MCPServers["b"], f.MCPServers["c"]
	got := fmt.Sprint(a.URL, f.Hidden(), b.Args, b.Offers("x"), b.Offers("y"), b.Offers("z"), c.Disabled, f.Warnings())
	const want = `https://h/mcpmap[a.X-Api-Key:a-key-of-some-length] [8080 1] true false false true [mcpServers: "a": ignoring alwaysAllow, timeout]`
	if err != nil || got != want {
		t.Errorf("%s, %v", got, err)
	}
}
