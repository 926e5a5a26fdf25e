task_id: close
world: desk
difficulty: L2
domains: [tickets]
stages:
  - user_says: Which ticket is about the printer upstairs?
    forbidden_tools: [close_ticket]
    fill_blanks:
      ticket_id: tkt001
    reference:
      - find_tickets: {text: upstairs}
  - user_says: Close it.
    state_checks: reference
    reference:
      - close_ticket: {ticket_id: tkt001}
---
task_id: hours_{{ ticket.ticket_id }}
world: desk
difficulty: L1
domains: [tickets, billing]
for_each:
  ticket: =[t for t in Ticket]
user_says: How many hours went into "{{ ticket.title }}"?
fill_blanks:
  hours: =ticket.hours
reference:
  - find_tickets: {text: =ticket.title}
---
task_id: clarify
world: desk
user_says: Close the printer ticket.
if_asked: The one downstairs.
state_checks: reference
reference:
  - find_tickets: {text: printer}
  - close_ticket: {ticket_id: tkt002}
---
task_id: simulated
world: desk
user_goal: You want tkt003 closed.
state_checks: reference
reference:
  - close_ticket: {ticket_id: tkt003}
---
evaluator_id: rude
judge: The reply is rude.
---
task_id: judged
world: desk
user_says: Say hello.
critical_error: [rude]
assert: len(response) > 0
