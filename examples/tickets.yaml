# Makes itself a tool that pulls ticket ids out of logs, so that it no longer has to read them.
#   echo 'Make a tool that returns the ticket ids in a log file. Test it on the files in /srv/logs.' > /dsh/agents/tickets/prompt
#   cat /dsh/agents/tickets/output /dsh/agents/tickets/tools/*/source
# Writing Python with tests takes a capable model.
metadata: {name: tickets, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 1024}
    - {syscall: sys_file_list, paths: [/srv/logs], trusted: true}
    - {syscall: sys_file_read, paths: [/srv/logs]}
    - syscall: sys_tool_create
  context:
    system_prompt: You find ticket ids, such as OPS-123, in logs. Where you have made a tool for a job, use it.
    history: none
  sampling: {temperature: 0.2}
  learn: {}
