evaluator_id: names_limit
mentions: [500]
examples:
  holds: [It is five hundred., It is 5000.]
  fails: [It is 500.00.]
