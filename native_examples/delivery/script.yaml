replies:
  manager:
    - Plan it, review it, test it.
    - "ACCEPTED: ship behind a flag."
  planner:
    - Add an export endpoint behind a flag.
  risk_reviewer:
    - Large exports may time out; stream them.
  test_planner:
    - Export 1M rows; compare checksums.
