task_id: t
world: shop
user_says: How many are open?
fill_blanks:
  open: =len([o for o in Order if o.status == 'opened'])
