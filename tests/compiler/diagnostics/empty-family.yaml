task_id: t_{{ order.order_id }}
world: shop
for_each:
  order: =[o for o in Order if o.status == 'cancelled']
user_says: Read {{ order.order_id }}.
required_tools: [get_order]
