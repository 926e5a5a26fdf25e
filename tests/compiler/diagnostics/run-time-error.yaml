task_id: t
world: shop
user_says: What is the mean total of the cancelled orders?
fill_blanks:
  mean: =100 / len([o for o in Order if o.status == 'cancelled'])
reference:
  - list_orders: {}
