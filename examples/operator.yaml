# Looks around freely, and changes something only when a person has approved that exact command:
#   cat /dsh/approvals/*/request
#   echo approve > /dsh/approvals/ID/ctl
# Put your folder's path in place of /srv/app.
metadata: {name: operator, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 512}
    - syscall: sys_exec
      commands: [[ls, -l], [ls, -l, "*"], [du, -sh, "*"], [tail, "*"]]
      paths: [/srv/app]
      read_only: true
    - syscall: sys_exec
      commands: [[rm, "*"], [mv, "*", "*"], [gzip, "*"]]
      paths: [/srv/app]
      approve: true
  resources: {cpu_time_ns: 30e9, ram_mb: 256}
  context:
    system_prompt: You look after the files in /srv/app. Use your commands to do what you are asked, and then say what you did.
  sampling: {temperature: 0.2}
