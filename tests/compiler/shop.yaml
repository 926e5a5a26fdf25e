world_id: shop
tables:
  Customer:
    key: customer_id
    key_format: c###
    fields:
      customer_id: str
      name: str
      phone: str | None
    rows:
      - {customer_id: c001, name: Blue Kiln}
      - {customer_id: c002, name: Blue Kite, phone: 0123}
  Order:
    key: order_id
    key_format: o###
    fields:
      order_id: str
      customer_id: ref[Customer]
      status: enum[open, shipped, cancelled]
      total: float
      tags: set[str] | None
    rows:
      - {order_id: o001, customer_id: c001, status: open, total: 1250.5}
      - {order_id: o002, customer_id: c002, status: open, total: 40}
      - {order_id: o003, customer_id: c002, status: shipped, total: 7}
  Note:
    key: note_id
    key_format: n###
    fields:
      note_id: str
      order_id: ref[Order]
      text: str
tools:
  list_orders:
    domain: orders
    description: List every order.
    do:
      - return: =Order
  get_order:
    domain: orders
    description: Read an order.
    params:
      order_id: ref[Order]
    do:
      - return: =Order[order_id]
  set_status:
    domain: orders
    description: Ship or cancel an open order.
    params:
      order_id: ref[Order]
      status: enum[shipped, cancelled]
    do:
      - require: Order[order_id].status == 'open'
        else: Order {{ order_id }} is not open.
      - update: Order[order_id]
        set: {status: =status}
      - return: =Order[order_id]
  add_note:
    domain: notes
    description: Add a note to an order.
    params:
      order_id: ref[Order]
      text: str
    do:
      - insert: Note
        values: {order_id: =order_id, text: =text}
        as: note
      - return: =note
