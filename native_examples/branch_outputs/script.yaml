replies:
  triager:
    - {when: "Request: Export", say: export}
    - {when: "Request: Write", say: full_report}
    - quick_reply
  writer:
    - {when: as CSV, say: "order,refund\nA1,40.00"}
    - {when: a report, say: "# Refunds\nOne refund, of 40.00."}
    - One refund, of 40.00.
