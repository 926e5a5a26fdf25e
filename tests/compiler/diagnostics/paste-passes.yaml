evaluator_id: names_it
mentions: [o003]
---
task_id: t
world: shop
user_says: Which order has left?
must_include: [names_it]
reference: [list_orders]
reference_reply: It is o003.
