# Local only: a model with random weights knows nothing, so all that is well formed here comes from the grammar.
mkdir notes
for model in "$DSHFS_MODEL" "$HYBRID_MODEL" "$REASONING_MODEL"; do
	dshfs mount dsh --model "$model"
	cat >dsh/load <<END
metadata: {name: a}
spec:
  capabilities:
    - {syscall: sys_llm_think, limits: {max_tokens: 200}}
    - {syscall: sys_exec, commands: [[echo, 'a "b"'], [echo, é], ['true']]}
    - {syscall: sys_file_list, paths: [$PWD/notes], params: []}
  resources: {max_steps: 3}
  tool_use: {min_calls: 2, max_parallel: 1}
  sampling: {reasoning_tokens: 4}
  context: {history: none}
  output_schema:
    properties: {n: {type: integer, minimum: -5, maximum: 300}, kind: {enum: [x, 7, null]}, id: {type: string, pattern: '^[A-F]{2}-\d$'}}
    required: [n, id]
END
	start a && start a && start a && cat dsh/agents/a/turns/*/output >/dev/null && start a
	for turn in 1 2 3 4; do
		jq -e '.n >= -5 and .n <= 300 and (.id | test("^[A-F]{2}-[0-9]$"))' "dsh/agents/a/turns/$turn/output" >/dev/null
		same "$(outcome a $turn) $(figure a $turn steps) $(figure a $turn calls)" 'ok 3 2'
	done
	same "$(grep -c STATUS=SUCCESS dsh/agents/a/audit) $(wc -l <dsh/agents/a/audit)" '20 20'
	# Forced text is not sampled, and an agent that waits keeps its cache.
	(($(value tokens_vetoed dsh/status) * 3 < $(cat dsh/agents/a/turns/*/status | awk '$1 == "output_tokens" {n += $2} END {print n}')))
	(($(figure a 4 cached_tokens) > $(jq -s 'map(.context_tokens // empty)[1] - 20' dsh/agents/a/trace)))
	rmdir dsh/agents/a
	umount dsh
done
