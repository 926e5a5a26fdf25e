task_id: t
world: shop
user_says: Cancel o003.
required_tools: [set_status]
reference:
  - set_status: {order_id: o003, status: cancelled}
