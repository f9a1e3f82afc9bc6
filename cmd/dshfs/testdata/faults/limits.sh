# Each limit is passed by far, under a cap on time and, at full size, on memory; the race detector needs more.
services
[[ $STRESS == false ]] || ulimit -d $((1536 << 10))
ulimit -n "$(ulimit -Hn)"
dshfs mount dsh
quickly() { refused "$1" timeout 30 "${@:2}"; }
endless() { tr '\0' x </dev/zero >"$1"; }
export -f endless
load a

quickly 'too long' bash -c 'endless dsh/load'
quickly 'too long' bash -c 'endless dsh/agents/a/prompt'
quickly 'too long' bash -c 'endless dsh/agents/a/ctl'
{
	echo 'a0: &a0 [x, x, x, x, x, x, x, x]'
	for n in {1..30}; do echo "a$n: &a$n [*a$((n - 1)), *a$((n - 1)), *a$((n - 1)), *a$((n - 1))]"; done
} >laughs.yaml
printf '[%.0s' {1..100000} >deep.yaml
for file in laughs.yaml deep.yaml; do quickly 'Invalid argument' cp $file dsh/load; done

echo 2 >dsh/sys/max_agents
load b
refused 'No space' ctl a fork c
echo 1024 >dsh/sys/max_agents
ctl b pause
for _ in {1..1024}; do start b; done
cat dsh/agents/b/state >/dev/null
refused 'busy' start b
rmdir dsh/agents/b

grant big '{syscall: sys_http_get, hosts: [127.0.0.1]}'
says 'over the grant.s max_read_size' call big sys_http_get "{\"url\": \"http://$SITE/bomb\"}"

# Open files are bounded by their number and their bytes. A prompt that was cut short by that never runs.
echo '{metadata: {name: c}, spec: {capabilities: [{syscall: sys_llm_think, limits: {max_prompt_len: 16777216}}]}}' >dsh/load
timeout 200 python3 "$TESTDATA/faults/hoard.py" "$STRESS"
same "$(ls dsh/agents/c/turns)" ''

# A reader of events that never reads holds nobody up, and is told what it missed.
exec 3<dsh/events
if [[ $STRESS == true ]]; then
	for _ in {1..33000}; do printf 'pause\nresume\n'; done >dsh/agents/a/ctl
	says LOST= head -n1 <&3
fi
exec 3<&-
ask a hello >/dev/null
