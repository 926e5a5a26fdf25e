# A made-up example.
failure_id: F-EX-09
severity: medium
business: [inventory]
input: How many of sku02 can we ship today?
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-09/trace.json
failure:
  type: missing_evidence
  symptom: The count happened to be right, but nothing backed it.
  evidence: get_stock was never called.
root_cause:
  layer: context
  description: Last night's stock list was pasted into the prompt.
---
case_id: REG-EX-09
introduced_by: F-EX-09
world: back_office
user_says: =input
required_calls:
  - get_stock: {sku: sku02}
fill_blanks: {available: 40}
reference:
  - get_stock: {sku: sku02}
verification: [count_came_from_a_tool]
