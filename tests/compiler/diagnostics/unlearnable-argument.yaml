task_id: t
world: shop
user_says: Ship the large order.
state_checks: reference
reference:
  - set_status: {order_id: o001, status: shipped}
