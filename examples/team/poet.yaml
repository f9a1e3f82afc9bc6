metadata: {name: poet}
spec:
  capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 256}}]
  context: {history: none, system_prompt: You write four lines of verse on what you are given.}
