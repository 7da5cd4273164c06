# Each reply depends on the request alone, so that the script serves any number of them.
replies:
  clerk:
    - {when: Refunded, say: Your refund is on its way., repeat: true}
    - {when: a person rejected, say: Your refund was turned down., repeat: true}
    - {when: paid 40, call: {issue_refund: {order: A1, amount: 40}}, repeat: true}
    - {when: Refund order A1, call: {lookup_order: {order: A1}}, repeat: true}
    - {say: Refunds are open for 30 days., repeat: true}
