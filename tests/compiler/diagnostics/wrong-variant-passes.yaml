task_id: t
world: shop
user_says: Ship o001, and note "left at the door" on it.
required_tools: [set_status]
state_checks:
  - {table: Note, where: {order_id: o001}}
reference:
  - set_status: {order_id: o001, status: shipped}
  - add_note: {order_id: o001, text: left at the door}
