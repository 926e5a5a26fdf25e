task_id: t
world: shop
user_says: Ship o001.
state_checks:
  - {table: Order, where: {order_id: o001, state: shipped}}
required_calls:
  - set_status: {order: o001}
