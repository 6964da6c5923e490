spec_id: refunds

tools:
  - {name: get_order, read_only: true}
  - {name: refund, read_only: false}

rules:
  - id: within-total
    text: A refund is at most the order's total.
    tool: refund
    require: "args.amount <= result_of('get_order', {'id': args.id}).total"
