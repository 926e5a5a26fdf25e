task_id: t
world: shop
user_says: Read o001.
required_tools: [get_order]
forbidden_tools: [get_order]
