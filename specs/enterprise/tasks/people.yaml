task_id: L1_desk_{{ person.employee_id }}
description: Each of these people has a namesake, or nearly one.
world: enterprise
difficulty: L1
for_each:
  person: =[e for e in Employee if matches(e.name, 'Wang Wei|Alex Tan|Okafor')]
user_says: At which desk does {{ named(person) }} sit?
fill_blanks:
  desk: =person.desk
reference:
  - search_people: {query: =person.name}
---
task_id: L1_start_date_zh_{{ person.employee_id }}
world: enterprise
difficulty: L1
for_each:
  person: =[e for e in Employee if e.chinese_name is not None and e.chinese_name[0] in '王李张']
user_says: "{{ person.chinese_name }}是哪天入职的？员工编号是多少？"
fill_blanks:
  start_date: =person.start_date
  employee_id: =person.employee_id
reference:
  - search_people: {query: =person.chinese_name}
---
task_id: L1_headcount_{{ team.team_id }}
world: enterprise
difficulty: L1
for_each:
  team: =[t for t in Team if t.name in ['Operations', 'Sales Operations', 'Engineering']]
user_says: How many people work in the {{ team.name }} team now, with its lead and any contractors?
fill_blanks:
  headcount: =len([e for e in Employee if e.team_id == team.team_id and e.status == 'active'])
reference:
  - list_teams: {}
---
task_id: L2_manager_of_{{ person.employee_id }}
world: enterprise
difficulty: L2
for_each:
  person: =[Employee[key] for key in ['emp004', 'emp008', 'emp015', 'emp017']]
user_says: What is the mail address of the manager of {{ named(person) }}?
fill_blanks:
  email: =Employee[person.manager_id].email
reference:
  - search_people: {query: =person.name}
  - get_person: {employee_id: =person.manager_id}
---
task_id: L2_reports_of_{{ manager.employee_id }}
world: enterprise
difficulty: L2
for_each:
  manager: =[Employee[key] for key in ['emp003', 'emp005', 'emp009', 'emp010']]
user_says: Who reports directly to {{ named(manager) }} today? Give only their employee ids.
fill_blanks:
  employee_ids: ={e.employee_id for e in Employee if e.manager_id == manager.employee_id and e.status == 'active'}
reference:
  - search_people: {query: =manager.name}
  - list_direct_reports: {manager_id: =manager.employee_id}
---
task_id: L2_leave_left_{{ person.employee_id }}
description: Sick days, holidays and cancelled or rejected leave use up nothing.
world: enterprise
difficulty: L2
for_each:
  person: =[Employee[key] for key in ['emp004', 'emp005', 'emp006', 'emp007', 'emp013']]
user_says: How many days of annual leave will {{ named(person) }} have left if any pending requests are approved?
fill_blanks:
  days_left: =leave_left(person.employee_id)
reference:
  - search_people: {query: =person.name}
  - get_leave_balance: {employee_id: =person.employee_id}
---
task_id: L2_shift_desks_{{ move.desk }}
description: The moves are named in an order in which they cannot be made.
world: enterprise
difficulty: L2
for_each:
  move:
    - {leaver: emp012, follower: emp023, desk: 3-08}
    - {leaver: emp008, follower: emp013, desk: 4-24}
    - {leaver: emp020, follower: emp004, desk: 2-17}
let:
  leaver: =Employee[move.leaver]
  follower: =Employee[move.follower]
user_says: Give {{ named(follower) }} the desk of {{ named(leaver) }}, who moves to {{ move.desk }}.
state_checks: reference
reference:
  - search_people: {query: =leaver.name}
  - search_people: {query: =follower.name}
  - assign_desk: {employee_id: =move.leaver, desk: =move.desk}
  - assign_desk: {employee_id: =move.follower, desk: =leaver.desk}
---
task_id: L2_transfer_{{ move.who }}
world: enterprise
difficulty: L2
for_each:
  move:
    - {who: emp008, to: team02, title: Planning Analyst}
    - {who: emp006, to: team03, title: Revenue Analyst}
    - {who: emp013, to: team06, title: Systems Engineer}
let:
  person: =Employee[move.who]
user_says: Transfer {{ named(person) }} to the {{ Team[move.to].name }} team, with the title "{{ move.title }}".
state_checks: reference
reference:
  - search_people: {query: =person.name}
  - list_teams: {}
  - transfer_employee: {employee_id: =move.who, team_id: =move.to, title: =move.title}
---
task_id: L2_request_leave_{{ period.first }}
world: enterprise
difficulty: L2
for_each:
  period:
    - {first: 2026-03-30, last: 2026-04-09}
    - {first: 2026-07-13, last: 2026-07-21}
    - {first: 2026-09-28, last: 2026-10-08}
let:
  days_left: =leave_left(me) - len(working_days(period.first, period.last))
user_says: >-
  Ask for annual leave for me from {{ period.first }} to {{ period.last }}. How many days will I have left if this
  and my other pending leave are approved?
fill_blanks:
  days_left: =days_left
state_checks: reference
reference:
  - request_leave: {first_day: =period.first, last_day: =period.last}
  - get_leave_balance: {employee_id: =me}
---
task_id: L2_cancel_leave_in_{{ leave.month }}
world: enterprise
difficulty: L2
for_each:
  leave:
    - {month: April, leave_id: lv002}
    - {month: May, leave_id: lv016}
    - {month: June, leave_id: lv003}
user_says: My plans have changed. Cancel my leave in {{ leave.month }}.
state_checks: reference
reference:
  - list_leave: {employee_id: =me}
  - cancel_leave: {leave_id: =leave.leave_id}
