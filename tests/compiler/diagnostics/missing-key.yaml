task_id: t
world: shop
required_tools: [get_order]
reference:
  - get_order: {}
