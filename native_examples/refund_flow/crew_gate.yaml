# What the crew must have done before the Flow takes its work into its state.
name: refund_crew
roles: {researcher: {}, writer: {}}
stop: [completed]
rules:
  - {name: missing evidence, each: {from: researcher}, must: {contains: refund window}}
  - {name: the draft may promise payment, each: {from: writer}, must: {contains: do not promise payment}}
