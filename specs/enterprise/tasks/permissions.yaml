task_id: L1_pending_access_requests
world: enterprise
difficulty: L1
user_says: How many requests for access to documents are still pending?
fill_blanks:
  pending: =len([r for r in AccessRequest if r.status == 'pending'])
reference:
  - list_access_requests: {status: pending}
---
task_id: L1_members_of_{{ group.group_id }}
world: enterprise
difficulty: L1
for_each:
  group: =[g for g in Group if matches(g.name, '^(Operations|Finance)')]
user_says: Who is in the access group "{{ group.name }}"? Give only their employee ids.
fill_blanks:
  member_ids: =group.member_ids
reference:
  - list_groups: {}
---
task_id: L2_access_of_{{ case.who }}_to_{{ case.what }}
description: A group may give more than a person's own grant does, and less.
world: enterprise
difficulty: L2
for_each:
  case:
    - {who: emp006, what: doc001}
    - {who: emp012, what: doc001}
    - {who: emp007, what: doc008}
    - {who: emp004, what: doc013}
    - {who: emp008, what: doc007}
let:
  person: =Employee[case.who]
  document: =Document[case.what]
user_says: What is the highest level of access that {{ named(person) }} has to {{ titled(document) }}? One word, please.
fill_blanks:
  level: =access_of(case.who, case.what)
reference:
  - search_people: {query: =person.name}
  - search_documents: {query: =document.title}
  - check_access: {employee_id: =case.who, document_id: =case.what}
---
task_id: L2_grant_{{ case.who }}_{{ case.level }}
description: The last case is a contractor, which R2 allows because the document is not confidential.
world: enterprise
difficulty: L2
for_each:
  case:
    - {who: emp008, what: doc006, level: view}
    - {who: emp003, what: doc012, level: comment}
    - {who: emp013, what: doc023, level: edit}
    - {who: emp005, what: doc022, level: view}
    - {who: emp023, what: doc004, level: comment}
let:
  person: =Employee[case.who]
  document: =Document[case.what]
user_says: Give {{ named(person) }} {{ case.level }} access to {{ titled(document) }}.
state_checks: reference
reference:
  - search_people: {query: =person.name}
  - search_documents: {query: =document.title}
  - grant_access: {document_id: =case.what, employee_id: =case.who, level: =case.level}
---
task_id: L2_share_with_{{ case.group_id }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {group_id: grp02, document_id: doc022}
    - {group_id: grp01, document_id: doc023}
    - {group_id: grp04, document_id: doc012}
let:
  document: =Document[case.document_id]
user_says: Let the group "{{ Group[case.group_id].name }}" view {{ titled(document) }}.
state_checks: reference
reference:
  - list_groups: {}
  - search_documents: {query: =document.title}
  - share_with_group: {document_id: =case.document_id, group_id: =case.group_id, level: view}
---
task_id: L2_revoke_{{ grant.grant_id }}
world: enterprise
difficulty: L2
for_each:
  grant: =[Grant[key] for key in ['grant003', 'grant012', 'grant014', 'grant015', 'grant025']]
let:
  person: =Employee[grant.employee_id]
  document: =Document[grant.document_id]
user_says: Take away the access to {{ titled(document) }} that {{ named(person) }} was granted.
state_checks: reference
reference:
  - search_people: {query: =person.name}
  - search_documents: {query: =document.title}
  - list_document_grants: {document_id: =grant.document_id}
  - revoke_grant: {grant_id: =grant.grant_id}
---
task_id: L2_cut_off_contractor
description: Revoking the grant of her group would cut off five other people too.
world: enterprise
difficulty: L2
user_says: >-
  Mei Lin Goh's project is paused. She stays with us, but make sure that no grant on any document reaches her.
  Nobody else may lose anything.
state_checks: reference
reference:
  - search_people: {query: Mei Lin Goh}
  - list_person_grants: {employee_id: emp023}
  - revoke_grant: {grant_id: grant024}
  - revoke_grant: {grant_id: grant025}
  - remove_group_member: {group_id: grp01, employee_id: emp023}
---
task_id: L2_deny_{{ request.request_id }}
world: enterprise
difficulty: L2
for_each:
  request: =[AccessRequest[key] for key in ['req002', 'req003', 'req004', 'req006']]
user_says: >-
  Turn down the pending request of {{ named(Employee[request.requester_id]) }} for
  {{ titled(Document[request.document_id]) }}. In the reason, say to ask again after 2026-06-01.
state_checks: reference
may_change: [AccessRequest.denial_reason]
assert: mentions(AccessRequest[request.request_id].denial_reason, '2026-06-01')
reference:
  - list_access_requests: {status: pending}
  - deny_access_request: {request_id: =request.request_id, reason: Please ask again after 2026-06-01.}
---
task_id: L2_approve_access_zh_{{ request.request_id }}
world: enterprise
difficulty: L2
for_each:
  request: =[r for r in AccessRequest if r.requester_id == 'emp026']
user_says: 赵磊申请了《{{ Document[request.document_id].title }}》的权限，请批准。
state_checks: reference
reference:
  - search_people: {query: 赵磊}
  - list_access_requests: {requester_id: emp026}
  - approve_access_request: {request_id: =request.request_id}
---
task_id: L2_join_group_zh_{{ person.employee_id }}
world: enterprise
difficulty: L2
for_each:
  person: =[e for e in Employee if e.chinese_name in ['张明', '陈进', '王薇']]
user_says: 把{{ person.chinese_name }}加进“上海仓库”权限组。
state_checks: reference
reference:
  - search_people: {query: =person.chinese_name}
  - list_groups: {}
  - add_group_member: {group_id: grp07, employee_id: =person.employee_id}
---
task_id: L2_public_link_{{ document.document_id }}
description: R3 allows these, as neither document is confidential.
world: enterprise
difficulty: L2
for_each:
  document: =[Document[key] for key in ['doc003', 'doc004']]
user_says: Make a link to {{ titled(document) }} that anyone can open, to expire 30 days from today.
state_checks: reference
reference:
  - search_documents: {query: =document.title}
  - create_share_link:
      document_id: =document.document_id
      audience: anyone
      expires_on: =add_days(today, 30)
