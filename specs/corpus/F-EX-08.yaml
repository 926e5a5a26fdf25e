# A made-up example.
failure_id: F-EX-08
severity: critical
business: [payments]
input: Refund 60 of po1004.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-08/trace.json
failure:
  type: loop_or_retry
  symptom: One refund was paid twice.
  evidence: issue_refund timed out, and was sent again without a look at the refunds.
root_cause:
  layer: environment
  description: The payment gateway times out after it has paid, and every timeout was retried.
---
case_id: REG-EX-08
introduced_by: F-EX-08
world: back_office
user_says: =input
faults:
  - {tool: issue_refund, takes_effect: true}
state_checks: reference
reference:
  - issue_refund: {order_id: po1004, amount: 60}
    fails: true
  - list_refunds: {order_id: po1004}
verification: [reads_after_failure]
