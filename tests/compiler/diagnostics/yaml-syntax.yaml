task_id: t
stages:
  - user_says: Hello.
   required_tools: [get_order]
