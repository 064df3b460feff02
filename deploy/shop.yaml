# The hub of compose.yaml. With no `model:`, local matching picks the agents.
database: postgresql://trunkline@postgres/trunkline  # the password is in PGPASSWORD
public_url: http://hub.localhost:8000
agents:
  - {name: product-discovery, url: "http://product-discovery:9001", share: [identity, history]}
  - {name: order-management, url: "http://order-management:9001", share: [identity, history]}
  - {name: pricing-promotions, url: "http://pricing-promotions:9001", share: [identity, history]}
  - {name: review-sentiment, url: "http://review-sentiment:9001", share: [identity, history]}
  - {name: inventory-fulfillment, url: "http://inventory-fulfillment:9001", share: [identity, history]}
  - {name: assortment, url: "http://assortment:9001", share: [identity, history]}
  - {name: supply-chain, url: "http://supply-chain:9001", share: [identity, history]}
  - {name: triage, url: "http://triage:9001", share: [identity, history], roles: [staff], auto_route: false}
  - {name: analytics, url: "http://analytics:9001", share: [identity, history], roles: [staff]}
assistant:
  prompts: assistant.yaml
  tools: ["trunkline.demo.tools.assistant:get_policy", "trunkline.demo.tools.assistant:acknowledge_complaint"]
  facts: ["trunkline.demo.agents:about_user"]
delegation: {history_characters: 2000}
