task_id: t
world: shop
user_says: Read o001.
assert: [len(calls) == 1]
reference:
  - get_order: {order_id: o001}
