evaluator_id: always
when: 1 < 2
