# The configuration is JSON as other clients have it, saved on Windows.
# Any transport.
sed '1s/^/\xef\xbb\xbf/; s/$/\r/' <<END | configure
{
	"secrets": {"KEY": "\${FROM_OUTSIDE}"},
	"mcpServers": {
		"near": {"type": "stdio", "command": "python3", "args": ["$TESTDATA/services.py", "mcp"], "env": {"GIVEN": "\${KEY}"}},
		"far": {"url": "http://$SITE/mcp", "headers": {"Authorization": "Bearer \${KEY}"}},
		"mail": {"command": "python3", "args": ["$TESTDATA/services.py", "mcp", "mail", "old", "noisy"], "autoApprove": ["*"], "timeout": 60},
		"many": {"command": "python3", "args": ["$TESTDATA/services.py", "mcp", "many"], "disabledTools": ["weigh_0"]},
		"off": {"command": "touch", "args": ["$PWD/started", "\${UNSET}"], "disabled": true},
		"absent": {"command": "no-such-program"}
	}
}
END
refused 'FROM_OUTSIDE. is neither a secret nor set' dshfs mount dsh
FROM_OUTSIDE=open-sesame dshfs mount dsh 2>stderr
has '"mail": ignoring autoApprove, timeout' stderr
use() { call "$1" "$2" "{\"text\": \"${3:-}\"}"; }
offered() { tail -n1 requests | jq -r '[.tools[]?.function.name] | join(" ")'; }

grant a "{syscall: sys_mcp_call, server: near}, {syscall: sys_mcp_call, server: far, tools: ['ec*']}" 'context: {history: none}'
same "$(use a near_echo hello) $(use a far_echo again)" 'hello again'
audited a 'STATUS=SUCCESS SERVER=far TOOL=echo .*COST_KB='
same "$(offered)" 'near_echo read getenv pid die hang fail far_echo'
same "$(call a sys_mcp_call '{"tool": "far/echo", "arguments": {"text": "as a made tool does"}}')" 'as a made tool does'
same "$(use a getenv GIVEN) $(use a getenv FROM_OUTSIDE)" '[secret KEY] unset'
says 'fail failed: it broke' use a fail
says 'No such file' use a read "$PWD/config/dshfs/config.yaml"
says 'No such file' use a read "$PWD/dsh/README"

# A tool keeps its schema, and its server's instructions and changes reach the model.
grant m '{syscall: sys_mcp_call, server: mail}' 'context: {history: none}'
same "$(head -n1 dsh/mcp/mail/status)" idle
says "EINVAL.*at 'to'" call m send_mail '{"to": "a..b@c.de"}'
says "EINVAL.*at 'day'" call m send_mail '{"to": "a@c.de", "day": "next Tuesday"}'
call m send_mail '{"to": "a@c.de", "copies": "2", "day": null}' >/dev/null
audited m 'SYSCALL=sys_mcp_call STATUS=SUCCESS SERVER=mail TOOL=send.mail .*copies.": 2, ."to'
same "$(tail -n1 requests | jq -r '.tools[0].function.parameters.properties | keys_unsorted | join(" ")')" 'to day copies'
says 'Sign each letter' tail -n1 requests
call m grow '{}' >/dev/null
same "$(offered)" 'send_mail grow grown'
same "$(xargs <dsh/mcp/mail/status)" 'running server test 1 protocol 2025-06-18 tools 3 starts 1 ignored_keys autoApprove timeout'
has 'no message.*Got a message' dshfs/dshfs.log

# Of many tools the model gets the names, and looks one up.
same "$(jq -r .name dsh/mcp/many/tools | sed -n '1p;$p' | xargs)" 'weigh_1 weigh_149'
grant many '{syscall: sys_mcp_call, server: many}' 'context: {history: none}'
ask many '["Hello."]' >/dev/null
same "$(offered)" sys_tool_lookup
says 'weigh_149' tail -n1 requests
says 'Its parameters.*What there is to know' call many sys_tool_lookup '{"name": "weigh_77"}'
same "$(offered)" 'weigh_77 sys_tool_lookup'
same "$(use many weigh_5 light)" light
says EPERM use many weigh_0

# One server serves all calls, until it dies or goes deaf.
first=$(use a pid)
same "$(use a pid)" "$first"
says 'EIO.*the MCP server near failed' use a die
replaced() {
	says '^[0-9]+$' use a pid
	[[ $(<said) != "$1" ]]
}
eventually replaced "$first"
second=$(<said)
echo 1500 >dsh/sys/io_timeout_ms
says 'ETIMEDOUT' use a hang
eventually replaced "$second"

grant b '{syscall: sys_mcp_call, server: absent}'
says 'EIO.*absent failed.*no-such-program' use b anything
is b READY

# The names that a model has learned keep their servers while one is down.
grant d '{syscall: sys_mcp_call, server: absent}, {syscall: sys_mcp_call, server: far}'
says 'EIO.*absent failed' use d absent_echo
same "$(use d far_echo still)" still

# Tools that are missing are named to their owner, even if the turn doesn't fail.
grant c '{syscall: sys_mcp_call, server: absent}, {syscall: sys_mcp_call, server: far, tools: [ecko]}, {syscall: sys_mcp_call, server: off}'
DSHFS_DIR=$PWD/dsh dshfs ask c '["Hello."]' >/dev/null 2>stderr
for file in stderr dsh/agents/c/{error,trace,turns/1/status}; do
	has 'absent failed.*no-such-program' "$file"
	has 'no tool ..?ecko.*its tools are: echo, read' "$file"
	has 'off is disabled' "$file"
done
has 'reason .*no-such-program' dsh/mcp/absent/status
has 'mcp_failed absent' dsh/status
same "$(head -n1 dsh/mcp/off/status)" disabled
test ! -e started
