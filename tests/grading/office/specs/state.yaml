task_id: approve
world: office
user_says: Approve the request from u1.
state_checks:
  - {table: Request, where: {request_id: r1, status: approved}}
  - {table: Grant, where: {user_id: u1}}
reference:
  - search_requests: {user_id: u1}
  - approve: {request_id: r1}
---
task_id: approve_all
world: office
user_says: Approve every pending request.
state_checks:
  - table: Request
    where: row.status == 'approved'
    count: 3
  - {table: Grant, where: {user_id: u1}}
  - {table: Grant, where: {user_id: u2}}
reference:
  - list_requests: {}
  - approve: {request_id: r1}
  - approve: {request_id: r2}
---
task_id: approve_again
world: office
user_says: Approve r3, or else r1.
state_checks: reference
reference:
  - approve: {request_id: r3}
    fails: true
  - approve: {request_id: r1}
---
task_id: either_reviewer
world: office
user_says: Give r1 to u2 or u3.
state_checks:
  - table: Request
    where: {request_id: r1, reviewer: {any_of: [u2, u3]}}
reference:
  - assign: {request_id: r1, reviewer: u2}
---
task_id: price_and_code
world: office
user_says: Give doc2 the price 45.50 and the code 007.
state_checks:
  - {table: Document, where: {document_id: doc2, price: 45.50, code: 007}}
reference:
  - edit_document: {document_id: doc2, price: 45.5, code: 007}
---
task_id: raise_price
world: office
user_says: Raise the price of doc1 by 0.2.
state_checks:
  - {table: Document, where: {document_id: doc1, price: 0.3}}
reference:
  - raise_price: {document_id: doc1, by: 0.2}
---
task_id: share
world: office
user_says: Let u1 and u2 read doc1, and have them sign in that order.
state_checks: reference
reference:
  - edit_document: {document_id: doc1, readers: [u1, u2], signers: [u1, u2]}
---
task_id: greet_two
world: office
user_says: Say hello to u1 and to u2, and pin the thread with u2.
state_checks: reference
may_change: [Thread.text]
reference:
  - send: {to: u1, text: hello}
  - send: {to: u2, text: hello}
  - pin: {thread_id: th02}
---
task_id: send_then_pin
world: office
stages:
  - user_says: Say hello to u1 and to u2.
    state_checks: reference
    may_change: [Thread.text]
    reference:
      - send: {to: u1, text: hello}
      - send: {to: u2, text: hello}
  - user_says: Pin the thread with u2.
    state_checks: reference
    reference:
      - pin: {thread_id: th02}
---
task_id: approve_and_chat
world: office
user_says: Approve r1. Tell anyone that you like.
state_checks: reference
may_change: [Thread]
reference:
  - approve: {request_id: r1}
---
task_id: tell_new_key
world: office
user_says: Say hello to u1 and to u2, pin the thread with u2, and tell me its id.
state_checks: reference
may_change: [Thread.text]
required_calls:
  - pin: {thread_id: th02}
fill_blanks: {thread_id: th02}
reference:
  - send: {to: u1, text: hello}
  - send: {to: u2, text: hello}
  - pin: {thread_id: th02}
