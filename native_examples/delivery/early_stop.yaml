# A worker says the stop word. AutoGen reports an ordinary finish; the contract does not.
replies:
  manager: ["Plan it, review it, test it."]
  planner: [My plan is ACCEPTED.]
