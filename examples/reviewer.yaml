# Reviews a repository's latest commit. It can change nothing, and has no network.
# Put your repository's path in place of /srv/repo.
metadata: {name: reviewer, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 1024}
    - syscall: sys_exec
      commands: [[git, show], [git, show, "*"], [git, log, --oneline, "-20"], [git, grep, -n, "*"]]
      paths: [/srv/repo]
      read_only: true
    - {syscall: sys_file_list, paths: [/srv/repo]}
    - {syscall: sys_file_read, paths: [/srv/repo]}
  resources: {cpu_time_ns: 10e9, ram_mb: 512, max_steps: 12}
  tool_use: {min_calls: 1}
  context:
    system_prompt: >-
      You review code. Run git show to see the latest commit, and read the files that it touches if you need more.
      Then name each bug that you found with its file, or say that you found none.
  sampling: {temperature: 0.2}
