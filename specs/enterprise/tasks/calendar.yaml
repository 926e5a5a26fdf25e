task_id: L1_start_of_{{ event.event_id }}
world: enterprise
difficulty: L1
for_each:
  event: =[e for e in Event if matches(e.title, '^Budget|vendor review')]
user_says: On what date is the meeting "{{ event.title }}", and when does it end, as HH:MM?
fill_blanks:
  date: =event.date
  end: =event.end
reference:
  - search_events: {query: =event.title}
---
task_id: L1_my_meetings_on_{{ day }}
world: enterprise
difficulty: L1
for_each:
  day: [2026-03-17, 2026-03-18, 2026-03-19]
user_says: How many meetings am I invited to or running on {{ day }}? Leave out any that are cancelled.
fill_blanks:
  meetings: =len([e for e in Event if e.date == day and me in e.attendee_ids and e.status == 'confirmed'])
reference:
  - search_events: {date: =day, attendee_id: =me}
---
task_id: L1_seats_zh_in_{{ room.room_id }}
world: enterprise
difficulty: L1
for_each:
  room: =[r for r in Room if r.office == 'Shanghai']
user_says: 会议室“{{ room.name }}”能坐多少人？
fill_blanks:
  seats: =room.seats
reference:
  - list_rooms: {}
---
task_id: L2_earliest_meeting_with_{{ case.who }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {who: emp013, day: 2026-03-17, minutes: 60}
    - {who: emp008, day: 2026-03-17, minutes: 90}
    - {who: emp014, day: 2026-03-18, minutes: 120}
    - {who: emp003, day: 2026-03-19, minutes: 60}
    - {who: emp005, day: 2026-03-18, minutes: 30}
let:
  person: =Employee[case.who]
  slot: =free_slots([me, case.who], case.day, case.minutes)[0]
user_says: >-
  Set up a meeting called "Catch-up" with {{ named(person) }}: {{ case.minutes }} minutes on {{ case.day }}, at the
  earliest time when we are both free. No room is needed.
state_checks: reference
reference:
  - search_people: {query: =person.name}
  - find_free_slots: {employee_ids: [=me, =case.who], date: =case.day, minutes: =case.minutes}
  - create_event: {title: Catch-up, date: =case.day, start: =slot.start, end: =slot.end, attendee_ids: [=case.who]}
---
task_id: L2_any_room_for_{{ event.event_id }}
description: Several rooms will do, and the check accepts each.
world: enterprise
difficulty: L2
for_each:
  event: =[e for e in Event if e.title == 'Office move sync']
let:
  rooms: =[r.room_id for r in free_rooms(event.date, event.start, event.end) if r.office == 'Singapore']
user_says: Book any Singapore room that is free and large enough for the office move sync on {{ event.date }}.
state_checks:
  - table: Event
    where:
      event_id: =event.event_id
      room_id: {any_of: =rooms}
reference:
  - search_events: {query: office move sync}
  - find_free_rooms: {office: Singapore, date: =event.date, start: =event.start, end: =event.end}
  - book_room:
      event_id: =event.event_id
      room_id: =rooms[0]
---
task_id: L2_video_room_zh
world: enterprise
difficulty: L2
user_says: 给上海仓库盘点总结会订一间能开视频会议的上海会议室。
state_checks: reference
reference:
  - search_events: {query: 盘点总结会}
  - list_rooms: {}
  - book_room: {event_id: evt014, room_id: room05}
---
task_id: L2_postpone_{{ event.event_id }}
world: enterprise
difficulty: L2
for_each:
  event: =[Event[key] for key in ['evt002', 'evt006', 'evt007', 'evt009']]
user_says: Move my "{{ event.title }}" of {{ event.date }} to the same time on 2026-03-31.
state_checks: reference
reference:
  - search_events: {query: =event.title}
  - reschedule_event: {event_id: =event.event_id, date: 2026-03-31, start: =event.start, end: =event.end}
---
task_id: L2_postpone_without_room
world: enterprise
difficulty: L2
user_says: >-
  Move the Brightway vendor review to 16:00 on Thursday this week, keeping its length. If its room is taken then,
  we will do without one.
state_checks: reference
reference:
  - search_events: {query: vendor review}
  - release_room: {event_id: evt008}
  - reschedule_event: {event_id: evt008, date: 2026-03-19, start: "16:00", end: "17:00"}
---
task_id: L2_outgrow_room
world: enterprise
difficulty: L2
user_says: >-
  Add Sara Haddad and Priya Ramesh to the Brightway vendor review. If its room is then too small, take the smallest
  Singapore room that seats everyone.
state_checks: reference
reference:
  - search_events: {query: Brightway}
  - search_people: {query: Sara Haddad}
  - search_people: {query: Priya Ramesh}
  - list_rooms: {}
  - book_room: {event_id: evt008, room_id: room04}
  - add_attendee: {event_id: evt008, employee_id: emp014}
  - add_attendee: {event_id: evt008, employee_id: emp006}
---
task_id: L2_stand_in_at_{{ case.event_id }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {event_id: evt009, out: emp010, in: emp011}
    - {event_id: evt008, out: emp011, in: emp019}
    - {event_id: evt007, out: emp012, in: emp028}
let:
  event: =Event[case.event_id]
  absent: =Employee[case.out]
  deputy: =Employee[case.in]
user_says: In "{{ event.title }}" on {{ event.date }}, replace {{ named(absent) }} with {{ named(deputy) }}.
state_checks: reference
reference:
  - search_events: {query: =event.title}
  - search_people: {query: =absent.name}
  - search_people: {query: =deputy.name}
  - remove_attendee: {event_id: =case.event_id, employee_id: =case.out}
  - add_attendee: {event_id: =case.event_id, employee_id: =case.in}
---
task_id: L2_{{ reply }}_{{ event.event_id }}
world: enterprise
difficulty: L2
for_each:
  event: =[e for e in Event if e.title.startswith('Budget')]
  reply: [accept, decline]
user_says: Please {{ reply }} the invitation to the {{ event.title.lower() }}.
state_checks: reference
reference:
  - search_events: {query: budget}
  - respond_to_invitation: {event_id: =event.event_id, reply: =reply}
