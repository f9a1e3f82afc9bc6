mkdir work
dshfs mount dsh
grant a "{syscall: sys_exec, commands: [[ls]], paths: [$PWD/work]}, {syscall: sys_exec, commands: [['**']], paths: [$PWD/work], approve: true}"
run() { start a "[[[\"sys_exec\", {\"argv\": $1}]]]"; }
exec 3<dsh/events
same "$(find dsh -maxdepth 1 -name events)" ''

run '["touch", "one\u202e"]'
approval=$(next_approval)
same "$(jq -c '[.agent, .turn, .syscall]' "$approval/request") $(cat dsh/agents/a/state) $(ls work)" '["a",1,"sys_exec"] WAITING_IO '
has '"one\\u202e"' "$approval/request"
refused 'Invalid argument' tee "$approval/ctl" <<<yes
echo Approve >"$approval/ctl"
has 'done' dsh/agents/a/output
audited a "STATUS=SUCCESS .*APPROVAL=${approval##*/} DECIDED_BY=$EUID"
same "$(head -n6 <&3 | grep -oE '(STATE|APPROVAL)=\w+' | xargs)" \
	"STATE=THINKING STATE=WAITING_IO APPROVAL=${approval##*/} STATE=RUNNING_TOOL STATE=THINKING STATE=READY"
exec 3<&-
same "$(jq -r .event dsh/agents/a/trace | xargs)" 'think call approval result think end'
says one call a sys_exec '{"argv": ["ls"]}' # the first grant that matches applies
rm work/*

run '["touch", "two"]'
echo 'deny not today' >"$(next_approval)/ctl"
has 'EPERM.*denied the call: not today' dsh/agents/a/output
audited a REASON=DENIED

# A cancelled turn's approval goes, and the conversation is still well formed.
run '["touch", "three"]'
exec 3>"$(next_approval)/ctl"
ctl a cancel
same "$(ls dsh/approvals)" ''
refused 'No such file' bash -c 'echo approve >&3'
exec 3>&-
same "$(ask a '["Fine."]') $(ls work)" 'Fine. '

# An approval outlasts a crash. A paused agent runs nothing.
run '["touch", "four"]'
approval=$(next_approval)
remount KILL
same "$(next_approval)" "$approval"
ctl a pause
echo approve >"$approval/ctl"
sleep 0.2
same "$(ls work)" ''
ctl a resume
cat dsh/agents/a/output >/dev/null
same "$(ls work)" four

# A call with effects is never repeated, whether it had ended or not. One without goes on.
grant b "{syscall: sys_exec, commands: [[sh, -c, '*']], paths: [$PWD/work]}, {syscall: sys_http_get, hosts: [127.0.0.1]}"
for signal in KILL TERM; do
	rm -f work/* waiting-b go
	start b '[[["sys_exec", {"argv": ["sh", "-c", "echo ran >>log; sleep 600"]}]]]'
	eventually test -s work/log
	remount $signal
	refused 'Input/output error' cat dsh/agents/b/output
	has 'is not repeated' dsh/agents/b/error
	audited b 'STATUS=FAILURE REASON=INTERRUPTED ARGV='

	start b "[[[\"sys_exec\", {\"argv\": [\"sh\", \"-c\", \"echo ran >>log\"]}]], [[\"sys_http_get\", {\"url\": \"http://$SITE/wait?as=b&for=go\"}]]]"
	eventually test -e waiting-b
	remount $signal
	touch go
	has 'waited as b' dsh/agents/b/output
	same "$(xargs <work/log)" 'ran ran'
done
same "$(outcome b 1) $(outcome b 2) $(outcome b 3) $(outcome b 4)" 'interrupted ok interrupted ok'
says verified dshfs audit dsh --verify

echo '{metadata: {name: c}, spec: {capabilities: [{syscall: sys_llm_think, approve: true}]}}' >dsh/load
start c '["Thought."]'
echo deny >"$(next_approval)/ctl"
refused 'not permitted' cat dsh/agents/c/output
