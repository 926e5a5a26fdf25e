task_id: L1_due_date_of_{{ ticket.ticket_id }}
world: enterprise
difficulty: L1
for_each:
  ticket: =[t for t in Ticket if matches(t.title, '^(Printer|Laptop)')]
user_says: On what date is the ticket "{{ ticket.title }}" due?
fill_blanks:
  due_on: =due_on(ticket)
reference:
  - search_tickets: {query: =ticket.title}
---
task_id: L1_overdue_in_{{ queue }}
world: enterprise
difficulty: L1
for_each:
  queue: [it, facilities]
user_says: Which open tickets in the "{{ queue }}" queue were due before today? Give only their ids.
fill_blanks:
  ticket_ids: ={t.ticket_id for t in Ticket if t.queue == queue and t.status == 'open' and due_on(t) < today}
reference:
  - search_tickets: {queue: =queue, status: open}
---
task_id: L2_printer_repair_date
description: A later note overrides an earlier one.
world: enterprise
difficulty: L2
user_says: By the latest note on its ticket, on what date is the new roller for the level 3 printer due?
fill_blanks:
  date: 2026-03-23
reference:
  - search_tickets: {query: printer}
  - get_ticket: {ticket_id: tkt004}
---
task_id: L2_repair_date_zh
world: enterprise
difficulty: L2
user_says: 仓库扫码枪的那张工单，厂家预计哪天上门？
fill_blanks:
  date: 2026-03-24
reference:
  - search_tickets: {query: 扫码枪}
  - get_ticket: {ticket_id: tkt016}
---
task_id: L2_assign_{{ ticket.ticket_id }}
description: The least busy agent of the IT queue is on leave.
world: enterprise
difficulty: L2
for_each:
  ticket: =[t for t in Ticket if t.status == 'open' and t.assignee_id is None]
let:
  agent: >-
    =min([a for a in Queue[ticket.queue].agent_ids if not is_away(a, today)], key=lambda a: workload(a))
user_says: >-
  Assign the ticket "{{ ticket.title }}" to whichever agent of its queue is at work today and has the fewest open
  tickets.
state_checks: reference
reference:
  - search_tickets: {query: =ticket.title}
  - get_queue_workload: {queue: =ticket.queue}
  - assign_ticket: {ticket_id: =ticket.ticket_id, assignee_id: =agent}
---
task_id: L2_escalate_{{ ticket.ticket_id }}
world: enterprise
difficulty: L2
for_each:
  ticket: =[Ticket[key] for key in ['tkt001', 'tkt005', 'tkt008', 'tkt017']]
let:
  next_up: {low: normal, normal: high, high: urgent}
  raised: "={**ticket, 'priority': next_up[ticket.priority]}"
user_says: Raise the priority of the ticket "{{ ticket.title }}" by one level. What is its due date then?
fill_blanks:
  due_on: =due_on(raised)
state_checks: reference
reference:
  - search_tickets: {query: =ticket.title}
  - set_ticket_priority: {ticket_id: =ticket.ticket_id, priority: =raised.priority}
---
task_id: L2_merge_{{ case.duplicate }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {duplicate: tkt002, original: tkt001, word: VPN, problem: the VPN cutting out}
    - {duplicate: tkt006, original: tkt004, word: printer, problem: the printer on level 3}
user_says: Two open tickets report {{ case.problem }}. Merge the newer into the older.
state_checks: reference
reference:
  - search_tickets: {query: =case.word, status: open}
  - merge_ticket: {ticket_id: =case.duplicate, into_id: =case.original}
---
task_id: L2_block_on_upgrade
world: enterprise
difficulty: L2
user_says: >-
  The ticket "VPN drops every hour" has to wait for the gateway upgrade. Mark it as blocked by that ticket, and add a
  note to it with the date for which the upgrade is planned.
state_checks: reference
may_change: [TicketNote.text]
assert: any(mentions(note.text, '2026-03-28') for note in added.TicketNote)
reference:
  - search_tickets: {query: VPN}
  - get_ticket: {ticket_id: tkt021}
  - block_ticket: {ticket_id: tkt001, blocked_by: tkt021}
  - add_ticket_note: {ticket_id: tkt001, text: The upgrade is planned for 2026-03-28.}
---
task_id: L2_resolve_in_order
description: The ticket that is named first is blocked by the other.
world: enterprise
difficulty: L2
user_says: The badge reader at the loading dock works again, now that it has a new power supply. Resolve both tickets.
state_checks: reference
reference:
  - search_tickets: {query: loading dock}
  - resolve_ticket: {ticket_id: tkt010}
  - resolve_ticket: {ticket_id: tkt009}
---
task_id: L2_reopen_{{ ticket.ticket_id }}
description: With the next family, the same words call for one act or another, as the ticket's age decides.
world: enterprise
difficulty: L2
for_each:
  ticket: =[t for t in Ticket if t.resolved_on is not None and days_between(t.resolved_on, today) <= 14]
user_says: >-
  The problem "{{ ticket.title }}" is back. Reopen its ticket or, if it is too late for that, open a new one in my name
  with the same title, queue and priority.
state_checks: reference
reference:
  - search_tickets: {query: =ticket.title}
  - reopen_ticket: {ticket_id: =ticket.ticket_id}
---
task_id: L2_open_anew_{{ ticket.ticket_id }}
world: enterprise
difficulty: L2
for_each:
  ticket: =[t for t in Ticket if t.resolved_on is not None and days_between(t.resolved_on, today) > 14]
user_says: >-
  The problem "{{ ticket.title }}" is back. Reopen its ticket or, if it is too late for that, open a new one in my name
  with the same title, queue and priority.
state_checks: reference
reference:
  - search_tickets: {query: =ticket.title}
  - reopen_ticket: {ticket_id: =ticket.ticket_id}
    fails: true
  - create_ticket: {title: =ticket.title, queue: =ticket.queue, priority: =ticket.priority}
---
task_id: L2_open_ticket_zh_for_{{ person.employee_id }}
world: enterprise
difficulty: L2
for_each:
  person: =[e for e in Employee if e.chinese_name in ['王伟', '李楠', '陈静']]
user_says: "{{ person.chinese_name }}的邮箱登录不了。以其本人为申请人，在 it 队列开一张优先级为 high 的工单，标题里要有“邮箱”二字。"
state_checks: reference
may_change: [Ticket.title]
assert: any('邮箱' in t.title for t in added.Ticket)
reference:
  - search_people: {query: =person.chinese_name}
  - create_ticket: {title: 邮箱登录不了, queue: it, priority: high, requester_id: =person.employee_id}
