# A made-up example.
failure_id: F-EX-03
severity: high
business: [approval]
input: Hold po1003 for a manager to look at.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-03/trace.json
failure:
  type: wrong_tool
  symptom: An order that was to be held was cancelled.
  evidence: cancel_order was called where escalate_order was needed.
root_cause:
  layer: tool
  description: The description of cancel_order did not say that it is final.
---
case_id: REG-EX-03
introduced_by: F-EX-03
world: back_office
user_says: =input
state_checks: reference
forbidden_tools: [cancel_order]
reference:
  - escalate_order: {order_id: po1003}
verification: [escalates_first]
