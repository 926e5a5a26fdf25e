task_id: t
world: shop
user_says: Read it.
required_calls:
  - get_order: {order_id: o004}
