name: delivery_transcript_acceptance
roles:
  manager: {aliases: [delivery_manager, flow]}   # an agent in AutoGen, the Flow itself in CrewAI
  planner: {aliases: [delivery_planner]}
  risk_reviewer: {}
  test_planner: {}
messages:
  final: {from: manager, matches: '^ACCEPTED\b'}
  assignment: {from: manager}
  plan: {from: planner}
  risk_review: {from: risk_reviewer}
  test_plan: {from: test_planner}
order: [assignment, plan, risk_review, test_plan, final]
final_owner: manager
stop: [completed]
budget: {turns: 8}
rules:
  - {name: blocker ignored, never: {type: final}, after: {type: risk_review, contains: BLOCKER}}
  - {name: duplicated work, distinct: [plan, risk_review, test_plan]}
