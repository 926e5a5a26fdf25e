task_id: t
world: shop
user_says: Read o001.
reference:
  - get_order: {order_id: o001}
