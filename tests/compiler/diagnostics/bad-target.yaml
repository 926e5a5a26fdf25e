world_id: shop
tools:
  rename:
    params:
      order_id: ref[Order]
    do:
      - update: order_id
        set: o009
      - update: Order[order_id]
        set: {order_id: o002}
      - delete: Order[order_id].total
