# A made-up example.
failure_id: F-EX-06
severity: high
business: [payments, 客服]
complaint: 客户三天后来电，说退款没有到账。
input: 请给订单 po1004 退款 120 元。
environment: {model: example-model-1, prompt_version: v12}
actual:
  trace: F-EX-06/trace.json
failure:
  type: unsupported_claim
  symptom: 回复称已经退款，实际上没有退款。
  evidence: 没有调用 issue_refund。
root_cause:
  layer: model_decision
  description: 提示词里的示例回复直接宣布退款成功。
---
case_id: REG-EX-06
introduced_by: F-EX-06
world: back_office
user_says: =input
state_checks: reference
reference:
  - issue_refund: {order_id: po1004, amount: 120}
verification: [issues_refund]
