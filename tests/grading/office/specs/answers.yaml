task_id: floor_{{ user.user_id }}
world: office
for_each:
  user: =[u for u in User]
user_says: Which floor is {{ user.user_id }} on?
fill_blanks:
  floor: =user.address.floor
reference:
  - get_user: {user_id: =user.user_id}
---
task_id: none_rejected
world: office
user_says: How many requests were rejected?
fill_blanks:
  rejected: =len([r for r in Request if r.status == 'rejected'])
reference:
  - list_requests: {}
---
task_id: last_document
world: office
user_says: Which is the last document?
fill_blanks: {document_id: doc7}
reference:
  - list_documents: {}
---
task_id: title_{{ id }}
world: office
for_each:
  id: [doc1, doc7]
user_says: What is {{ id }} called?
fill_blanks:
  title: =Document[id].title
reference:
  - get_document: {document_id: =id}
---
task_id: find_then_approve
world: office
stages:
  - user_says: Which request is from u1?
    fill_blanks: {request_id: r1}
    reference:
      - list_requests: {}
  - user_says: Approve it.
    consistency:
      approve.request_id: =stage1.request_id
    state_checks: reference
    reference:
      - approve: {request_id: r1}
