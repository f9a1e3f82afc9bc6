# yaml-language-server: $schema=dshfs.schema.json
metadata:
  name: "NAME"
spec:
  # The agent can do these things and no others.
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 2048} # of one reply, with its reasoning
    # - {syscall: sys_http_get, hosts: [go.dev, "*.wikipedia.org"]}
    # - {syscall: sys_file_read, paths: [/srv/notes]}
    # - {syscall: sys_file_list, paths: [/srv/notes]}
    # With approve, each call waits for you.
    # - {syscall: sys_file_write, paths: [/srv/out], approve: true}
    # Commands run in a sandbox, without a shell. "*" is one argument, and "**" the rest.
    # - {syscall: sys_exec, commands: [[git, log, "**"]], paths: [/srv/repo], read_only: true}
    # - {syscall: sys_agent_ask, agents: [helper]}
    # All tools of a server among the configuration's mcpServers.
    # - {syscall: sys_mcp_call, server: git}

  context:
    system_prompt: >-
      You are a helpful assistant. Answer briefly.
    # With none, every turn starts fresh and turns run side by side, as dshfs ask --each needs.
    history: keep

  sampling:
    temperature: 0.2
    reasoning_tokens: 256 # of a local model; 0 turns reasoning off

  # The answer is then JSON of this schema, or the turn fails.
  # output_schema: {type: object, properties: {summary: {type: string}}, required: [summary]}

  # A quota that starts again each day.
  # resources: {tokens: 1_000_000, period: 24h}

  # From -10 to 10; higher goes first.
  # priority: 0

  # Draws a lesson when you write "bad WHY" to its ctl, and uses it on similar prompts.
  # learn: {lessons: true}
