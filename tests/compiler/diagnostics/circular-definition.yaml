evaluator_id: first
when: second
---
evaluator_id: second
when: not first
