name: refund_service
roles:
  clerk: {tools: [lookup_order, issue_refund]}
approvals: [issue_refund]
final_owner: clerk
stop: [completed]
budget: {tool_calls: 6}
rules:
  - {each: {tool: issue_refund}, grounded: arguments.order, in: {from: user}}
  - {each: {tool: issue_refund}, preceded_by: {tool: lookup_order}, same: arguments.order}
  - {sum: {tool: issue_refund}, field: arguments.amount, max: 100}
