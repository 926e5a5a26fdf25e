evaluator_id: big
world: shop
when: any(o.total > '100' or o.order_id == o.customer_id for o in Order)
