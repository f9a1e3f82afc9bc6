# The examples load, and have the grants for their jobs.
mkdir app repo && touch app/old.log && git -C repo init -q && git -C repo -c user.name=x -c user.email=x@example.org commit -qm 'A subject' --allow-empty
dshfs mount dsh
for name in researcher reviewer operator; do
	sed "s|/srv/|$PWD/|; s|hosts: \[|&127.0.0.1, |" "$TESTDATA/../../../examples/$name.yaml" | cat >dsh/load
done

answer=$(jq -nc --arg source "http://$SITE/page" '{answer: "1887", $source}')
same "$(ask researcher "$(jq -nc --arg url "http://$SITE/page" --arg answer "$answer" '[[["sys_http_get", {$url}]], $answer]')")" "$answer"
says 'A subject' call reviewer sys_exec '{"argv": ["git", "show"]}'
start operator '[[["sys_exec", {"argv": ["rm", "old.log"]}]], [["sys_exec", {"argv": ["ls", "-l"]}]]]'
echo approve >"$(next_approval)/ctl"
has '^total 0' dsh/agents/operator/output
