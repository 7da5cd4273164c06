name: branch_outputs
roles:
  triager: {}
  writer: {}
order: [{from: triager}, {from: writer}]
final_owner: flow
stop: [completed]
outputs:                        # exactly one branch completes, and only its form is checked
  branches: {quick_reply: answer, full_report: document, export: table}
