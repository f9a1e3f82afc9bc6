metadata: {name: headliner}
spec:
  capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 60}}]
  context: {history: none, system_prompt: "Write one short headline for the text that you are given, and nothing else."}
  sampling: {temperature: 0.2, reasoning_tokens: 0}
