failure_id: F-1
input: What is the limit?
actual: {output: There is no limit.}
failure: {type: missing_constraint, evidence: The limit is 500.}
---
case_id: R-1
introduced_by: F-1
user_says: =input
assert: ["'limit' in response"]
reference_reply: The limit is 500.
