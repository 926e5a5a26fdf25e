task_id: t
world: shop
user_says: Ship o001.
state_checks:
  - {table: Order, where: {order_id: o001, status: shipped}}
reference:
  - set_status: {order_id: o001, status: cancelled}
