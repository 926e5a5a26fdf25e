task_id: L1_my_record
world: enterprise
difficulty: L1
user_says: On what date did I join the company, and how many days is my yearly leave allowance?
fill_blanks:
  start_date: =Employee[me].start_date
  allowance: =Employee[me].leave_allowance
reference:
  - whoami: {}
---
task_id: L1_holiday_after_{{ day }}
world: enterprise
difficulty: L1
for_each:
  day: [2026-03-23, 2026-04-07, 2026-06-15]
user_says: On what date is the first company holiday after {{ day }}?
fill_blanks:
  date: =min(h.date for h in Holiday if h.date > day)
reference:
  - list_holidays: {}
---
task_id: L1_working_days_from_{{ period.first }}
description: Each period holds a company holiday, so counting weekdays gives the wrong answer.
world: enterprise
difficulty: L1
for_each:
  period:
    - {first: 2026-03-17, last: 2026-03-31}
    - {first: 2026-04-01, last: 2026-04-30}
    - {first: 2026-04-27, last: 2026-05-15}
user_says: How many working days do we have from {{ period.first }} to {{ period.last }}, counting both?
fill_blanks:
  working_days: =len(working_days(period.first, period.last))
reference:
  - count_working_days: {first_day: =period.first, last_day: =period.last}
---
task_id: L1_dollars_from_{{ price.currency }}
world: enterprise
difficulty: L1
for_each:
  price:
    - {amount: 3180, currency: SGD}
    - {amount: 12650, currency: CNY}
    - {amount: 845, currency: EUR}
user_says: What is {{ price.amount }} {{ price.currency }} in US dollars at the company's rate?
fill_blanks:
  dollars: =dollars(price.amount, price.currency)
reference:
  - convert_to_dollars: {amount: =price.amount, currency: =price.currency}
---
task_id: L1_handbook_{{ case.topic }}
world: enterprise
difficulty: L1
for_each:
  case:
    - {topic: hotel, answer: 210, question: "how many dollars a night may a hotel cost on a trip abroad?"}
    - {topic: notice, answer: 14, question: "how many days of notice must a contractor give?"}
    - {topic: parental, answer: 16, question: "how many weeks is parental leave?"}
    - {topic: abroad, answer: 25, question: "how many days a year may staff work from abroad?"}
user_says: According to the handbook, {{ case.question }}
fill_blanks:
  answer: =case.answer
reference:
  - search_handbook: {query: =case.topic}
---
task_id: L2_hotel_allowance
world: enterprise
difficulty: L2
user_says: >-
  Next quarter I have 7 hotel nights on domestic trips and 11 abroad. What is the most that the handbook lets me
  spend on them altogether?
fill_blanks:
  dollars: 3290
reference:
  - search_handbook: {query: hotel}
  - calculate: {expression: 7 * 140 + 11 * 210}
