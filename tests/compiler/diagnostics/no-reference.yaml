task_id: t
user_says: What is six times seven?
fill_blanks: {product: 42}
