name: refund_flow
roles:
  researcher: {}
  writer: {}
messages:
  evidence: {from: researcher}
  draft: {from: writer}
  final: {from: flow, to: team}
order: [evidence, draft, final]
final_owner: flow               # the flow, not the crew, owns state and acceptance
stop: [completed, rejected]     # a rejection is the next rule's to report
rules:
  - {name: flow did not accept crew output, state: {accepted: true}}
  - name: flow accepted a draft with no evidence
    never: {type: final, contains: output accepted}
    after: {type: evidence, not: {contains: refund window}}
  - name: flow accepted a draft that may promise payment
    never: {type: final, contains: output accepted}
    after: {type: draft, not: {contains: do not promise payment}}
  - {name: duplicated work, distinct: [evidence, draft]}
