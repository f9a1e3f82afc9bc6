# Local only.
# Stops and penalties reach the engine, and the configuration can replace a model's template and its format of calls.
printf '\xef\xbb\xbf{%% for m in messages %%}{{ m.content }}\r\n{%% endfor %%}' >bare.jinja
configure <<END
models:
  bare: {ref: "$DSHFS_MODEL", template: "$PWD/bare.jinja", tool_format: Hermes}
END
dshfs mount dsh
greedy() { load "$1" "$2" "sampling: {temperature: 0, ${3:-}}"; }

greedy whole 40 'ignore_eos: true, frequency_penalty: 2'
ask whole >whole.txt
stop=$(jq -Rs '.[12:20]' whole.txt)
greedy stopped 40 "ignore_eos: true, frequency_penalty: 2, stop: [$(jq -a . <<<"$stop")]"
ask stopped >stopped.txt
same "$(cat stopped.txt) $(outcome stopped 1)" "$(jq -Rsr --argjson stop "$stop" 'split($stop)[0]' whole.txt) ok"

# A reward for repeating makes any model repeat itself.
greedy looping 1900 'frequency_penalty: -2'
ask looping >/dev/null
same "$(outcome looping 1)" length
(($(figure looping 1 output_tokens) < 1800))
has 'only repeated itself' dsh/agents/looping/error
has '"event":"repeating"' dsh/agents/looping/trace

load other 4 'model: bare'
ask other >/dev/null
(($(figure other 1 context_tokens) < $(figure whole 1 context_tokens)))
same "$(value bare.tool_format dsh/status)" hermes
