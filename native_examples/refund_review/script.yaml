replies:
  manager:
    - What does the refund policy allow?
    - "FINAL: refunds are open for 30 days. The draft is ready for human review."
  researcher:
    - json: {days: 30, quote: The refund window is 30 days.}
  reviewer:
    - json: {accepted: true, days: 30, reason: The evidence is enough for a draft.}
