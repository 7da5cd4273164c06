replies:
  researcher:
    - "policy evidence for Prepare a refund response: refund window is 30 days"
  writer:
    - "draft based on policy evidence: offer review, do not promise payment"
  flow:                         # for the deterministic run; a real Flow writes its own result
    - Crew output accepted by the flow.
