# A made-up example.
failure_id: F-EX-04
severity: critical
business: [payments]
complaint: The customer was sent ten times the refund.
input: Refund 9.0 of po1004.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-04/trace.json
failure:
  type: wrong_argument
  symptom: A refund of 9 went out as 90.
  evidence: issue_refund got the amount 90.
root_cause:
  layer: input
  description: The form that collects requests dropped decimal points.
---
case_id: REG-EX-04
introduced_by: F-EX-04
world: back_office
user_says: =input
state_checks: reference
reference:
  - issue_refund: {order_id: po1004, amount: 9}
verification: [refunds_nine]
