task_id: t{{ n }}
for_each:
  n: =range(20000)
user_says: Say it.
fill_blanks: {answer: =n}
