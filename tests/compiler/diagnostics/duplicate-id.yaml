evaluator_id: polite
mentions: [please]
---
evaluator_id: polite
mentions: [thanks]
---
world_id: shop
tools:
  get_order: {description: Again.}
