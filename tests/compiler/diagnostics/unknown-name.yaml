task_id: t
world: shopp
user_says: Hello.
required_tools: [get_order]
---
task_id: u
world: shop
user_says: How many?
fill_blanks:
  orders: =lenn(Order)
  notes: =len(Notes)
must_include: [polite]
