# Answers from the web, and names its source.
metadata: {name: researcher, version: 1.0.0}
spec:
  capabilities:
    - syscall: sys_llm_think
      limits: {max_prompt_len: 4096, max_tokens: 512}
    - syscall: sys_http_get
      params: [url]
      limits: {max_url_len: 2048, max_timeout_ms: 30000}
      hosts: ["*"] # any public host; to reach one of your own, add its name
  resources: {network_quota_mb: 100, tokens: 1000000, period: 24h, max_steps: 6}
  tool_use: {min_calls: 1} # it may not answer from memory
  context:
    system_prompt: You are a researcher. Fetch the pages that you need, answer from what they say, and give the URL of your source.
    history: none
  sampling: {temperature: 0.2}
  output_schema:
    type: object
    properties:
      answer: {type: string}
      source: {type: string, pattern: "^https?://[^ ]+$"}
    required: [answer, source]
