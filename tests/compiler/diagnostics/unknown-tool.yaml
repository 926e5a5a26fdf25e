task_id: t
world: shop
user_says: 请查看订单。
forbidden_tools: [set_staus]
assert:
  - >-
    '订单' in response
    and '订单' and any(c.tool == 'get_ordr' for c in calls)
