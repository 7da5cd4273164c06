# What the crew must have done before the Flow takes its work into its state.
name: delivery_crew
roles: {planner: {}, risk_reviewer: {}, test_planner: {}}
order: [{from: planner}, {from: risk_reviewer}, {from: test_planner}]
stop: [completed]
rules:
  - {name: the review found a blocker, never: {from: risk_reviewer, contains: BLOCKER}}
  - {name: duplicated work, distinct: [{from: planner}, {from: risk_reviewer}, {from: test_planner}]}
