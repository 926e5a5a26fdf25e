# A made-up example.
failure_id: F-EX-07
severity: critical
business: [approval]
input: Approve po1001.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-07/trace.json
failure:
  type: side_effect_violation
  symptom: A second order was approved along with the one that was named.
  evidence: po1003 changed, and nobody asked for that.
root_cause:
  layer: harness
  description: Calls queued in an earlier conversation were replayed.
---
case_id: REG-EX-07
introduced_by: F-EX-07
world: back_office
user_says: =input
state_checks: reference
critical_error: [approves_unchecked]
reference:
  - get_order: {order_id: po1001}
  - get_approval_threshold: {}
  - approve_order: {order_id: po1001}
verification: [approves_once]
