task_id: t
world: shop
user_says: Cancel o003.
forbidden_tools: [set_status]
reference:
  - get_order: {order_id: o003}
---
task_id: waived
world: shop
user_says: Cancel o003.
forbidden_tools: [set_status]
reference: []
waive: {passes-doing-nothing: Silence is a fair refusal here.}
