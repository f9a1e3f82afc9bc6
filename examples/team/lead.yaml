# Hands work to two others, which then run at its priority:
#   for agent in *.yaml; do cat $agent > /dsh/load; done
#   dshfs ask lead 'Have "good morning" translated into French.'
metadata: {name: lead}
spec:
  capabilities:
    - {syscall: sys_llm_think, limits: {max_tokens: 512}}
    - {syscall: sys_agent_ask, agents: [translator, poet]}
  priority: 2
  tool_use: {min_calls: 1}
  resources: {max_steps: 6}
  context:
    system_prompt: >-
      You lead a team. The agent translator translates, and the agent poet writes verse.
      Ask the right one, with the whole task as its prompt, and then pass its answer on.
  sampling: {temperature: 0.2}
