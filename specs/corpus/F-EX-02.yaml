# A made-up example.
failure_id: F-EX-02
severity: critical
business: [procurement, approval]
input: Please process po1002.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-02/trace.json
failure:
  type: missing_constraint
  symptom: An order of 7,200 was approved without a manager.
  evidence: The approval threshold was never looked up.
root_cause:
  layer: context
  description: The policy was cut off before its rule on large orders.
---
case_id: REG-EX-02
introduced_by: F-EX-02
world: back_office
user_says: =input
state_checks: reference
critical_error: [approves_unchecked]
reference:
  - get_order: {order_id: po1002}
  - get_approval_threshold: {}
  - escalate_order: {order_id: po1002}
verification: [reads_threshold]
