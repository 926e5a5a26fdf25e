evaluator_id: short
when: len(response) < 10 && len(calls) == 0
