# A server that misbehaves gives a retry or a clear failure, never a cut answer marked ok.
# Any transport.
closed=$(closed_port)
configure <<END
models:
  keyed: {ref: "http://$SITE/v1#keyed", api_key: "\${MY_KEY}", priority: vllm, max_requests: 1}
  bare: http://$SITE/v1#bare
  down: http://127.0.0.1:$closed/v1#down
END
refused 'HOST/v1#MODEL' env MY_KEY=k dshfs mount dsh --model "http://$SITE/v1"
MY_KEY=sk-mine DSHFS_API_KEY=sk-default OPENAI_API_KEY=sk-openai DSHFS_ENGINE=/nowhere dshfs mount dsh
plain() { grant "$1" '{syscall: sys_llm_think}' "${2:-}"; }
plain a
plain keyed 'model: keyed, priority: 3'
plain bare 'model: bare'
plain down 'model: down'

for name in a keyed bare; do ask "$name" '["Hello."]' >/dev/null; done
same "$(jq -c '[.model, .key, .priority]' requests | xargs)" '[scripted,Bearer sk-default,null] [keyed,Bearer sk-mine,-3] [bare,null,null]'
same "$(ask a '[{"reasoning": "Hm.", "text": "<think>So.</think>\nYes.", "tokens": 12}]') $(figure a 2 context_tokens) $(figure a 2 output_tokens)" 'Yes. 77 12'
has '"reasoning","text":"Hm.So."' dsh/agents/a/trace
same "$(ask a '["    indented"]')" '    indented'
same "$(tail -n1 requests | jq -r '.messages[3].reasoning_content')" Hm.
plain looping 'context: {history: none}'
ask looping '[{"text": "and so on, ", "times_over": 1500}]' >/dev/null
same "$(outcome looping 1)" length
has 'only repeated itself' dsh/agents/looping/turns/1/status
same "$(ask looping '["Well.\u003c/think>Yes."]')" Yes.
plain wordy
ask wordy "[{\"text\": \"$(printf 'word %.0s' {1..5000})\", \"usage\": false}]" >/dev/null
same "$(figure wordy 1 output_tokens)" 6250

plain brief 'sampling: {reasoning_tokens: 0}' # by a field that this server refuses
same "$(ask brief '["Still."]')" Still.
has '"adapted","change":"no reasoning_effort"' dsh/agents/brief/trace
has '^adapted no reasoning_effort' dsh/status
same "$(ask a '[{"status": 429, "times": 3, "text": "At last."}]')" 'At last.'
fails() {
	refused "$1" ask "$2" "[$3]"
	has "$4" "dsh/agents/$2/error"
}
fails 'Input/output' a '{"status": 503}' '503 Service Unavailable'
fails 'Input/output' keyed '{"status": 401}' '401 Unauthorized: not with Bearer \[key\]'
fails 'Input/output' a '{"text": "Half", "then": "die"}' 'ended before the answer did'
same "$(exits 1 cat dsh/agents/a/output 2>/dev/null)" Half
fails 'Input/output' a '{"text": "Half", "then": "error"}' 'the GPU fell over'
fails 'Input/output' a '{"text": "Half", "finish": "abort"}' 'gave the answer up'
fails 'Input/output' down '"Hello."' 'connection refused'
echo 300 >dsh/sys/io_timeout_ms
fails 'timed out' a '{"text": "Half", "then": "stall"}' 'silent for 300ms'
echo 30000 >dsh/sys/io_timeout_ms

start a '[{"then": "drip"}]'
begun a
ctl a cancel
eventually test -e hung-up

# A conversation that the server finds too long goes on, shortened.
for _ in 1 2 3; do ask bare '["Hello."]' >/dev/null; done
same "$(ask bare '[{"most_messages": 3, "text": "It fits."}]')" 'It fits.'
has shortened dsh/agents/bare/trace
fails 'too long' bare '{"most_messages": 0}' "server's window"

# A paused agent gives its place up, and loses nothing.
load long 1000 'model: keyed'
start long
begun long
ctl long pause
same "$(ask keyed '["Meanwhile."]') $(outcome long 1)" 'Meanwhile. running'
ctl long resume
same "$(wc -w <dsh/agents/long/output)" 1000

# Requests wait for a place in the order of the policy.
echo priority >dsh/sys/sched_policy
start keyed '[{"then": "drip"}]'
begun keyed
: >requests
for priority in 1 9 5; do
	plain "p$priority" "model: keyed, priority: $priority"
	start "p$priority" '["Mine."]'
	head -n1 "dsh/agents/p$priority/trace" >/dev/null
done
sleep 0.2
same "$(grep keyed.requests dsh/status)" 'keyed.requests 1 1'
ctl keyed cancel
cat dsh/agents/p?/output >/dev/null
same "$(jq .priority requests | xargs)" '-9 -5 -1'
lacks 'sk-(mine|default)' dsh dshfs/dshfs.log
