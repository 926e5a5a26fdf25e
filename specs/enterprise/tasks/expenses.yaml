task_id: L1_others_reports
world: enterprise
difficulty: L1
user_says: Which expense reports, other than my own, have the status "submitted"? Give only their ids.
fill_blanks:
  report_ids: ={r.report_id for r in ExpenseReport if r.status == 'submitted' and r.employee_id != me}
reference:
  - search_expense_reports: {status: submitted}
---
task_id: L2_total_of_{{ report.report_id }}
world: enterprise
difficulty: L2
for_each:
  report: =[r for r in ExpenseReport if matches(r.title, 'Shanghai trip|Customer visits')]
user_says: What does the expense report "{{ report.title }}" come to, in US dollars?
fill_blanks:
  total: =report_total(report.report_id)
reference:
  - search_expense_reports: {query: =report.title}
  - get_expense_report: {report_id: =report.report_id}
---
task_id: L2_claim_{{ claim.category }}
world: enterprise
difficulty: L2
for_each:
  claim:
    - {report_id: rep002, category: flight, amount: 612, currency: SGD, day: 2026-03-03, receipt: true}
    - {report_id: rep002, category: taxi, amount: 118, currency: CNY, day: 2026-03-05, receipt: false}
    - {report_id: rep011, category: meal, amount: 57.5, currency: SGD, day: 2026-03-06, receipt: true}
let:
  title: =ExpenseReport[claim.report_id].title
user_says: >-
  Add a {{ claim.category }} of {{ claim.amount }} {{ claim.currency }} on {{ claim.day }} to my report "{{ title }}".
  I {{ 'have' if claim.receipt else 'have lost' }} the receipt.
state_checks: reference
reference:
  - search_expense_reports: {query: =title}
  - add_expense:
      report_id: =claim.report_id
      date: =claim.day
      category: =claim.category
      amount: =claim.amount
      currency: =claim.currency
      has_receipt: =claim.receipt
---
task_id: L2_submit_within_limits
description: Both meals are over 80 in yuan, and only one is in dollars.
world: enterprise
difficulty: L2
user_says: >-
  Submit my report for the Shanghai trip in March. If an expense stands in the way, take it off: I will pay that one
  myself. What total was submitted, in US dollars?
fill_blanks:
  total: 242.34
state_checks: reference
reference:
  - search_expense_reports: {query: Shanghai trip}
  - get_expense_report: {report_id: rep002}
  - remove_expense: {expense_id: exp005}
  - submit_expense_report: {report_id: rep002}
---
task_id: L2_reimburse_{{ report.report_id }}
world: enterprise
difficulty: L2
for_each:
  report: =[r for r in ExpenseReport if r.status == 'approved']
let:
  person: =Employee[report.employee_id]
user_says: Pay out the approved expense report of {{ named(person) }}. How many US dollars is that?
fill_blanks:
  paid: =report_total(report.report_id)
state_checks: reference
reference:
  - search_expense_reports: {status: approved}
  - reimburse_expense_report: {report_id: =report.report_id}
