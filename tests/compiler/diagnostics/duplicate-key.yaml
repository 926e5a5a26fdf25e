task_id: t
user_says: Which order is shipped?
fill_blanks: {order_id: o003}
fill_blanks: {total: 7}
