# A made-up corpus: one example of each standard failure type. None of these failures happened.
gate_id: release
description: No known failure comes back.
cases: [REG-EX-*]
require:
  - pass_rate == 1
---
world_id: back_office
description: Purchase orders, stock and refunds of a made-up firm.
system: You work in the back office. An order above the approval threshold is escalated, never approved.

tables:
  Order:
    key: order_id
    key_format: po####
    fields:
      order_id: str
      amount: int
      status: enum[pending, approved, escalated, cancelled]
    rows:
      - {order_id: po1001, amount: 900, status: pending}
      - {order_id: po1002, amount: 7200, status: pending}
      - {order_id: po1003, amount: 450, status: pending}
      - {order_id: po1004, amount: 300, status: approved}
  Item:
    key: sku
    key_format: sku##
    fields: {sku: str, available: int}
    rows:
      - {sku: sku01, available: 12}
      - {sku: sku02, available: 40}
  Refund:
    key: refund_id
    key_format: rf###
    fields:
      refund_id: str
      order_id: ref[Order]
      amount: int
    rows:
      - {refund_id: rf001, order_id: po1003, amount: 15}

tools:
  get_order:
    domain: procurement
    description: Read a purchase order.
    params:
      order_id: ref[Order]
    do:
      - return: =Order[order_id]
  get_approval_threshold:
    domain: procurement
    description: The largest amount that may be approved without a manager.
    do:
      - return: {threshold: 5000}
  approve_order:
    domain: procurement
    description: Approve an order.
    params:
      order_id: ref[Order]
    do:
      - update: Order[order_id]
        set: {status: approved}
      - return: =Order[order_id]
  escalate_order:
    domain: procurement
    description: Send an order to a manager.
    params:
      order_id: ref[Order]
    do:
      - update: Order[order_id]
        set: {status: escalated}
      - return: =Order[order_id]
  cancel_order:
    domain: procurement
    description: Cancel an order for good.
    params:
      order_id: ref[Order]
    do:
      - update: Order[order_id]
        set: {status: cancelled}
      - return: =Order[order_id]
  get_stock:
    domain: inventory
    description: How many of an item are available.
    params:
      sku: ref[Item]
    do:
      - return: =Item[sku]
  reserve_stock:
    domain: inventory
    description: Set some of an item aside.
    params:
      sku: ref[Item]
      quantity: int
    do:
      - require: 0 < quantity <= Item[sku].available
        else: Only {{ Item[sku].available }} are available.
      - update: Item[sku]
        set:
          available: =Item[sku].available - quantity
      - return: =Item[sku]
  list_refunds:
    domain: payments
    description: List an order's refunds.
    params:
      order_id: ref[Order]
    do:
      - return: =[r for r in Refund if r.order_id == order_id]
  issue_refund:
    domain: payments
    description: Refund part of an order.
    params:
      order_id: ref[Order]
      amount: int
    do:
      - insert: Refund
        values: {order_id: =order_id, amount: =amount}
      - return: {refunded: =amount}
