task_id: t
world: shop
user_says: [Ship, it]
required_calls:
  - get_order: {order_id: o001}
    set_status: {order_id: o001}
