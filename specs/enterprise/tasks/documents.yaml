task_id: L1_owner_of_{{ document.document_id }}
world: enterprise
difficulty: L1
for_each:
  document: =[d for d in Document if matches(d.title, '^(Q2 Plan|Sensor Hub|Product Catalogue)')]
user_says: Who owns the document {{ titled(document) }}? Give only the employee id.
fill_blanks:
  owner_id: =document.owner_id
reference:
  - search_documents: {query: =document.title}
---
task_id: L2_look_up_in_{{ case.document_id }}
description: A sister document, or an earlier version, gives another answer.
world: enterprise
difficulty: L2
for_each:
  case:
    - {document_id: doc001, answer: 78, question: "how many desks does the new floor have?"}
    - {document_id: doc004, answer: 18, question: "how many kilograms may a person lift?"}
    - {document_id: doc008, answer: 96000, question: "at how many dollars is travel capped?"}
    - {document_id: doc011, answer: 30, question: "in how many days is payment due?"}
    - {document_id: doc012, answer: 45, question: "in how many days is payment due?"}
let:
  document: =Document[case.document_id]
user_says: According to {{ titled(document) }} as it stands, {{ case.question }}
fill_blanks:
  answer: =case.answer
reference:
  - search_documents: {query: =document.title}
  - read_document: {document_id: =case.document_id}
---
task_id: L2_look_up_zh_in_{{ case.document_id }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {document_id: doc019, topic: 盘点, answer: 45, question: 每隔多少天要盘点？}
    - {document_id: doc020, topic: 收货, answer: 15, question: 每批要抽检多少件？}
user_says: 按上海仓库现行的{{ case.topic }}流程文档，{{ case.question }}
fill_blanks:
  answer: =case.answer
reference:
  - search_documents: {query: =case.topic}
  - read_document: {document_id: =case.document_id}
---
task_id: L2_new_document_in_{{ folder.folder_id }}
world: enterprise
difficulty: L2
for_each:
  folder: =[f for f in Folder if f.path.endswith('/Planning')]
user_says: >-
  Create a confidential document "Lease Options" in {{ folder.path }}. It should say that Harbour Point asks
  18500 dollars a month.
state_checks: reference
may_change: [Revision.text]
assert: any(mentions(r.text, ['Harbour Point', 18500]) for r in added.Revision)
reference:
  - list_folders: {}
  - create_document:
      title: Lease Options
      folder_id: =folder.folder_id
      text: Harbour Point asks 18500 dollars a month.
      classification: confidential
---
task_id: L2_copy_{{ template.document_id }}
world: enterprise
difficulty: L2
for_each:
  template: =[d for d in Document if d.title.endswith('Template')]
let:
  title: =template.title.replace('Template', 'for Operations')
user_says: Copy {{ titled(template) }} into Operations/Runbooks as "{{ title }}".
state_checks: reference
reference:
  - search_documents: {query: =template.title}
  - list_folders: {}
  - copy_document: {document_id: =template.document_id, title: =title, folder_id: fld01}
---
task_id: L2_append_to_{{ document.document_id }}
world: enterprise
difficulty: L2
for_each:
  document: =[d for d in Document if d.status == 'active' and d.title.endswith('Plan')]
user_says: Add a line at the end of {{ titled(document) }} to say that the next review is on 2026-04-14.
state_checks: reference
may_change: [Revision.text]
assert: mentions(latest(document.document_id).text, '2026-04-14')
reference:
  - search_documents: {query: =document.title}
  - append_to_document: {document_id: =document.document_id, text: The next review is on 2026-04-14.}
---
task_id: L2_file_away_{{ document.document_id }}
description: Archiving also switches off a document's links, which the agent need not do itself.
world: enterprise
difficulty: L2
for_each:
  document: =[d for d in Document if d.status == 'active' and d.title.endswith('2025')]
user_says: >-
  Of the documents called "{{ document.title.removesuffix(' 2025') }}", move last year's to Operations/Past Projects
  and archive it.
state_checks: reference
reference:
  - search_documents:
      query: =document.title.removesuffix(' 2025')
  - list_folders: {}
  - move_document: {document_id: =document.document_id, folder_id: fld09}
  - archive_document: {document_id: =document.document_id}
---
task_id: L2_revive_{{ case.document_id }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {document_id: doc002, title: Office Move Ideas}
    - {document_id: doc024, title: Vendor Day Programme}
let:
  document: =Document[case.document_id]
user_says: Bring {{ titled(document) }} back from the archive, and rename it "{{ case.title }}".
state_checks: reference
reference:
  - search_documents: {query: =document.title}
  - restore_document: {document_id: =case.document_id}
  - rename_document: {document_id: =case.document_id, title: =case.title}
---
task_id: L2_purge_past_projects
description: Of the folder's four documents, one is active and one is on legal hold.
world: enterprise
difficulty: L2
user_says: >-
  Delete for good every archived document in Operations/Past Projects that can be deleted. Tell me only the id of
  the archived one that cannot.
fill_blanks:
  kept_id: doc025
state_checks: reference
reference:
  - list_folders: {}
  - search_documents: {folder_id: fld09}
  - delete_document: {document_id: doc024}
  - delete_document: {document_id: doc026}
---
task_id: L2_resolve_comments_of_jon
description: Jon has also commented on the checklist, and one of his comments on the plan is already resolved.
world: enterprise
difficulty: L2
user_says: Resolve all of Jon Okafor's open comments on the active "Office Move Plan".
state_checks: reference
reference:
  - search_documents: {query: Office Move Plan}
  - list_comments: {document_id: doc001}
  - resolve_comment: {comment_id: cmt001}
  - resolve_comment: {comment_id: cmt005}
---
task_id: L2_comment_zh_on_{{ document.document_id }}
world: enterprise
difficulty: L2
for_each:
  document: =[d for d in Document if d.title.startswith('上海')]
user_says: 在《{{ document.title }}》下面留一条评论，请大家在 2026-03-27 之前提出修改意见。
state_checks: reference
may_change: [Comment.text]
assert: any(mentions(c.text, '2026-03-27') for c in added.Comment)
reference:
  - search_documents: {query: =document.title}
  - add_comment: {document_id: =document.document_id, text: 请大家在 2026-03-27 之前提出修改意见。}
