evaluator_id: polite
when: 'please' in response
