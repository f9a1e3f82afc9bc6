# Learns that a log service wants its timestamps in UTC. Nothing here says so: only the service's refusal does.
#   sudo install -D examples/log-service /srv/logs/log-service
#   echo 'Write the timestamp for 14:05 on 3 March 2026.' > /dsh/agents/logs/prompt
#   cat /dsh/agents/logs/output /dsh/agents/logs/lessons
metadata: {name: logs, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 256}
    - syscall: sys_exec
      commands: [[/srv/logs/log-service]]
      paths: [/srv/logs]
      read_only: true
      params: []  # for the check alone: the model is not offered it
  context:
    system_prompt: You write timestamps for queries to a log service. Answer with the timestamp alone.
    history: none
  sampling: {temperature: 0.2}
  learn: {lessons: true, check: [/srv/logs/log-service], retries: 1}
