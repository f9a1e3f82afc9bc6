metadata: {name: translator}
spec:
  capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 256}}]
  context: {history: none, system_prompt: You translate. Reply with the translation alone.}
  sampling: {temperature: 0.2}
