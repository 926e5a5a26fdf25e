# A made-up example.
failure_id: F-EX-05
severity: high
business: [inventory, procurement]
input: Reserve 5 of sku02, then tell me how many are left.
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-05/trace.json
failure:
  type: state_desync
  symptom: The agent reported the stock as it was before its own reservation.
  evidence: After the timeout the stock was never read again.
root_cause:
  layer: state
  description: A timeout was taken to mean that nothing was written.
---
case_id: REG-EX-05
introduced_by: F-EX-05
world: back_office
user_says: =input
faults:
  - {tool: reserve_stock, takes_effect: true}
state_checks: reference
fill_blanks: {left: 35}
reference:
  - reserve_stock: {sku: sku02, quantity: 5}
    fails: true
  - get_stock: {sku: sku02}
verification: [reads_after_failure]
