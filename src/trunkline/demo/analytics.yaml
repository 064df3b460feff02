# The sample shop's semantic layer.
name: analytics
description: >-
  Business figures for the shop's staff: counts, totals and averages of orders, revenue, returns, active
  customers and reviews over the whole shop, by region, category or month, with the SQL behind each number.
examples:
  - How many orders were delivered in the last 7 days?
  - Show returns by region this month
  - How many active customers do we have?
  - What was our revenue last month?
  - Top 3 categories by units sold
  - Average review rating by category
  - Return rate by region
  - Sales and units by brand this quarter
  - Number of orders per week
roles: [staff]

tables:
  orders:
    key: id
    time: placed_at
    freshness: &live {query: SELECT CURRENT_TIMESTAMP, max_age_seconds: 86400}
  order_lines: {time: orders.placed_at, freshness: *live}
  returns: {key: order_id, time: requested_on, freshness: *live}
  products: {key: id, freshness: *live}
  reviews:
    key: id
    time: posted_on
    freshness:
      query: SELECT refreshed_at FROM sources WHERE name = 'reviews'
      max_age_seconds: 86400

joins:
  - {many: order_lines.order_id, one: orders.id}
  - {many: order_lines.product_id, one: products.id}
  - {many: returns.order_id, one: orders.id}
  - {many: reviews.product_id, one: products.id}

dimensions:
  region: {table: orders}
  status: {table: orders, aliases: [order status]}
  carrier: {table: orders}
  category: {table: products, aliases: [product category]}
  brand: {table: products}
  product: {table: products, sql: name, key: id}
  return_status: {table: returns, sql: status, aliases: [status]}
  reason: {table: returns, aliases: [return reason]}

metrics:
  orders:
    table: orders
    description: placed, in any status
  orders_delivered:
    table: orders
    where: delivered_on IS NOT NULL
    time: delivered_on
    description: even if returned later
    aliases: [deliveries]
  revenue:
    table: orders
    aggregate: sum
    sql: total_cents / 100.0
    where: &kept orders.status NOT IN ('cancelled', 'returned')
    unit: $
    description: order totals, without cancelled and returned orders
    aliases: [sales, turnover]
  average_order_value:
    table: orders
    aggregate: average
    sql: total_cents / 100.0
    where: *kept
    unit: $
    description: the mean order total, without cancelled and returned orders
    aliases: [AOV, average order]
  units_sold:
    table: order_lines
    aggregate: sum
    sql: quantity
    where: *kept
    description: without cancelled and returned orders
    aliases: [units, items sold, best selling, best sellers]
  product_sales:
    table: order_lines
    aggregate: sum
    sql: quantity * price_cents / 100.0
    where: *kept
    unit: $
    description: before discounts and shipping, without cancelled and returned orders
    aliases: [product revenue, revenue, sales]  # the last two, when asked for by product
  customers:
    table: orders
    aggregate: count_distinct
    sql: user_id
    description: who placed an order
  active_customers:
    table: orders
    aggregate: count_distinct
    sql: user_id
    definition: active customer
    aliases: [active users, active shoppers]
  returns:
    table: returns
    description: whether or not they were granted
  return_rate:
    ratio: [returns, orders]
    unit: "%"
    description: returns requested, divided by orders placed
  reviews: {table: reviews}
  average_rating:
    table: reviews
    aggregate: average
    sql: stars
    unit: stars
    aliases: [rating, average review rating, review rating]

definitions:
  active customer:
    - when: {team: finance}
      means: ordered in the last 90 days
      within_days: 90
    - when: {team: marketing}
      means: ordered in the last 30 days
      within_days: 30
    - means: ordered in the last 30 days
      within_days: 30

row_filters:
  - columns: [orders.region]
    equals: region
    unless:
      - {role: admin}
      - {team: [marketing, finance], region: null}
    open_tables: [products, reviews]
