# Each reply depends on the request alone, so that the script serves any number of them.
replies:
  clerk:
    - {when: Refunded, say: Your refund is on its way., repeat: true}
    - {when: a person rejected, say: Your refund was turned down., repeat: true}
    - {when: Refused by the team's contract, say: I cannot refund that., repeat: true}
    - {when: "B2: paid 40", say: Order B2 was delivered on Monday., repeat: true}
    - {when: Refund it, call: {issue_refund: {order: B2, amount: 40}}, repeat: true}
    - {when: Where is order B2, call: {lookup_order: {order: B2}}, repeat: true}
    - {when: paid 40, call: {issue_refund: {order: A1, amount: 40}}, repeat: true}
    - {when: Refund order A1, call: {lookup_order: {order: A1}}, repeat: true}
    - {say: Refunds are open for 30 days., repeat: true}
