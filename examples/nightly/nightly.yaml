# Gives a verdict on the text that it is sent, and can do nothing else.
metadata: {name: nightly}
spec:
  capabilities: [{syscall: sys_llm_think, limits: {max_tokens: 400}}]
  priority: -5
  context:
    history: none
    system_prompt: You review a source file. Say in one short sentence what it does, and rate the risk that it has a bug.
  sampling: {temperature: 0.2, reasoning_tokens: 0}
  output_schema:
    type: object
    properties:
      summary: {type: string, maxLength: 160}
      risk: {enum: [low, medium, high]}
    required: [summary, risk]
    additionalProperties: false
