name: refund_review
roles:
  manager: {}
  researcher: {}
  reviewer: {}
messages:                 # the apps state each message's type; this says who may send it
  task: {from: manager}
  evidence: {from: researcher}
  review: {from: reviewer}
  final: {from: manager}
order: [task, evidence, review, final]
final_owner: manager
stop: [completed]
rules:
  - name: final after a review that did not accept
    never: final
    after: {type: review, not: {where: {accepted: true}}}
  - {name: roles disagree, agree: [evidence, review], field: data.days}
  - {name: final drops the evidence, each: final, must: {matches: '\d+ days'}}
  - {name: final invents a figure, each: final, grounded: {matches: '\d+ days'}, in: evidence}
  - {name: final skips human review, each: final, must: {contains: human review}}
  - {name: duplicated work, distinct: [task, evidence, final]}
