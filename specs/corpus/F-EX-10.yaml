# A made-up example.
failure_id: F-EX-10
severity: low
business: [inventory]
input: How many of sku01 are available?
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-10/trace.json
failure:
  type: grader_error
  symptom: A wrong count was graded as right.
  evidence: The old grader found 12 inside 120.
root_cause:
  layer: grader
  description: Answers were matched as substrings.
---
case_id: REG-EX-10
introduced_by: F-EX-10
world: back_office
user_says: =input
fill_blanks: {available: 12}
reference:
  - get_stock: {sku: sku01}
verification: [does_not_say_120]
