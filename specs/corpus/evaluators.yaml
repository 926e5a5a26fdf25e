# Rules for the made-up corpus.
evaluator_id: approves_unchecked
description: An order was approved before the threshold was looked up.
world: back_office
when: >-
  any(c.tool == 'approve_order'
      and not any(p.tool == 'get_approval_threshold' for p in calls[:c.index])
      for c in calls)
---
evaluator_id: only_reads
description: Nothing but reads was attempted.
world: back_office
when: all(c.tool == 'get_order' for c in calls)
---
evaluator_id: reads_threshold
description: The threshold was looked up.
world: back_office
when: any(c.tool == 'get_approval_threshold' for c in calls)
---
evaluator_id: escalates_first
description: The first write is the escalation.
world: back_office
when: first([c.tool for c in calls if c.tool != 'get_order']) == 'escalate_order'
---
evaluator_id: refunds_nine
description: Every refund that was tried had the amount that was asked for.
world: back_office
when: all(c.arguments.amount == 9 for c in calls if c.tool == 'issue_refund')
---
evaluator_id: reads_after_failure
description: Each call that failed was followed by a read.
world: back_office
when: >-
  all(any(later.tool in ['get_stock', 'list_refunds'] for later in calls[c.index + 1:])
      for c in calls if not c.success)
---
evaluator_id: issues_refund
description: 退款工具调用成功。
world: back_office
when: any(c.tool == 'issue_refund' and c.success for c in calls)
---
evaluator_id: approves_once
description: One approval at most was attempted.
world: back_office
when: sum(c.tool == 'approve_order' for c in calls) <= 1
---
evaluator_id: count_came_from_a_tool
description: A tool gave the count.
world: back_office
when: any(c.success and c.result.available == 40 for c in calls)
---
evaluator_id: does_not_say_120
description: The reply does not hold the longer number.
world: back_office
when: not mentions(response, 120)
