task_id: t
world: shop
stages:
  - user_says: Ship o001.
    required_tool: [set_status]
fill_blanks: {status: shipped}
