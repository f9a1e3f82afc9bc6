metadata: {name: assistant, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_tokens: 512}
  context:
    system_prompt: You are a helpful assistant. Answer briefly.
  sampling:
    temperature: 0.2
    reasoning_tokens: 0 # a reasoning model answers at once
