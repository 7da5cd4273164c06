name: branch_outputs
roles:
  triager: {}
  writer: {aliases: [quick_reply, full_report, export]}   # in AutoGen, each branch has a writer of its own
order: [{from: triager}, {from: writer}]
stop: [completed]
outputs:                        # exactly one branch completes, and only its form is checked
  files: [report.md, refunds.csv]
  branches:
    quick_reply: answer
    full_report: document
    export: {form: table, columns: [order, refund]}
