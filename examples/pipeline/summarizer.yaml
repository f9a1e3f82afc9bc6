metadata: {name: summarizer}
spec:
  capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 200}}]
  context: {history: none, system_prompt: Summarize the text that you are given in two sentences.}
  sampling: {temperature: 0.2, reasoning_tokens: 0}
