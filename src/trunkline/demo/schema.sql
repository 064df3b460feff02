-- The demo shop. Money is in cents. A column that ends in _on is a date, and one that ends in _at a UTC time.

CREATE TABLE sample (notice TEXT NOT NULL, today TEXT NOT NULL);

-- Where the analytics agent's figures come from. A live source has no refresh time.
CREATE TABLE sources (name TEXT PRIMARY KEY, schedule TEXT NOT NULL, refreshed_at TEXT, max_age_seconds INTEGER);

CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    email TEXT NOT NULL UNIQUE COLLATE NOCASE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,  -- customer, seller, staff or admin
    team TEXT,
    region TEXT,  -- east, central or west: where a shopper lives, or what a manager oversees
    address TEXT,
    lifetime_spend_cents INTEGER NOT NULL,
    store_credit_cents INTEGER NOT NULL DEFAULT 0,
    joined_on TEXT NOT NULL
);

CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    sku TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    aliases TEXT NOT NULL,  -- what people call it, separated by semicolons
    category TEXT NOT NULL,
    brand TEXT NOT NULL,
    seller_id INTEGER NOT NULL REFERENCES users,
    description TEXT NOT NULL,
    specs TEXT NOT NULL,  -- a JSON object
    price_cents INTEGER NOT NULL,
    list_price_cents INTEGER NOT NULL,
    rating REAL,
    active INTEGER NOT NULL  -- part of the stores' current range
);
CREATE VIRTUAL TABLE product_search USING fts5(
    name, aliases, category, description, specs, content = products, content_rowid = id, tokenize = porter
);

CREATE TABLE prices (
    product_id INTEGER NOT NULL REFERENCES products,
    priced_on TEXT NOT NULL,
    price_cents INTEGER NOT NULL
);
CREATE INDEX prices_by_product ON prices (product_id);

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL REFERENCES products,
    user_id INTEGER NOT NULL REFERENCES users,
    stars INTEGER NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    verified INTEGER NOT NULL,
    helpful_votes INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    posted_on TEXT NOT NULL
);
CREATE INDEX reviews_by_product ON reviews (product_id);

CREATE TABLE coupons (
    code TEXT PRIMARY KEY COLLATE NOCASE,
    percent INTEGER,
    amount_cents INTEGER,
    cap_cents INTEGER,
    minimum_cents INTEGER,
    use_limit INTEGER,
    uses INTEGER NOT NULL,
    categories TEXT,  -- separated by commas
    owner_id INTEGER REFERENCES users,
    starts_on TEXT,
    ends_on TEXT
);

CREATE TABLE promotions (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,  -- bundle, multi-buy or flash sale
    percent INTEGER NOT NULL,
    product_ids TEXT NOT NULL,  -- a JSON array, all of which a bundle needs
    categories TEXT,
    minimum_units INTEGER NOT NULL,
    starts_on TEXT NOT NULL,
    ends_on TEXT NOT NULL
);

CREATE TABLE carts (
    user_id INTEGER PRIMARY KEY REFERENCES users,
    shipping_address TEXT,
    billing_address TEXT,  -- NULL: the same as the shipping address
    coupon_code TEXT REFERENCES coupons
);
CREATE TABLE cart_lines (
    user_id INTEGER NOT NULL REFERENCES carts,
    product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (user_id, product_id)
);

CREATE TABLE warehouses (region TEXT PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE stock (
    product_id INTEGER NOT NULL REFERENCES products,
    region TEXT NOT NULL REFERENCES warehouses,
    units INTEGER NOT NULL,
    PRIMARY KEY (product_id, region)
);
CREATE TABLE restocks (
    product_id INTEGER NOT NULL REFERENCES products,
    region TEXT NOT NULL REFERENCES warehouses,
    units INTEGER NOT NULL,
    due_on TEXT NOT NULL
);
CREATE INDEX restocks_by_product ON restocks (product_id);
CREATE TABLE backorders (
    id INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES users,
    product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL,
    placed_at TEXT NOT NULL
);

CREATE TABLE carriers (name TEXT PRIMARY KEY, service TEXT NOT NULL);
CREATE TABLE shipping_rates (
    origin TEXT NOT NULL REFERENCES warehouses,
    destination TEXT NOT NULL,
    carrier TEXT NOT NULL REFERENCES carriers,
    price_cents INTEGER NOT NULL,
    min_days INTEGER NOT NULL,
    max_days INTEGER NOT NULL,
    PRIMARY KEY (origin, destination, carrier)
);

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,  -- the order's number; later orders have higher ones
    user_id INTEGER NOT NULL REFERENCES users,
    status TEXT NOT NULL,  -- placed, confirmed, shipped, out for delivery, delivered, cancelled or returned
    region TEXT NOT NULL,
    shipping_address TEXT NOT NULL,
    billing_address TEXT NOT NULL,
    carrier TEXT NOT NULL REFERENCES carriers,
    tracking_number TEXT,
    subtotal_cents INTEGER NOT NULL,
    discount_cents INTEGER NOT NULL,
    shipping_cents INTEGER NOT NULL,
    total_cents INTEGER NOT NULL,
    placed_at TEXT NOT NULL,
    due_on TEXT NOT NULL,
    delivered_on TEXT
);
CREATE INDEX orders_by_user ON orders (user_id);
CREATE INDEX orders_by_time ON orders (placed_at);
CREATE TABLE order_lines (
    order_id INTEGER NOT NULL REFERENCES orders,
    product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL,
    price_cents INTEGER NOT NULL,  -- for one, as paid
    PRIMARY KEY (order_id, product_id)
);
CREATE TABLE order_events (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    status TEXT NOT NULL,
    note TEXT NOT NULL,
    place TEXT,  -- set for a carrier's scan
    happened_at TEXT NOT NULL
);
CREATE INDEX events_by_order ON order_events (order_id);

-- Keyed by order, so that no order is returned or refunded twice.
CREATE TABLE returns (
    order_id INTEGER PRIMARY KEY REFERENCES orders,
    status TEXT NOT NULL,  -- requested, approved, shipped back, received, refunded or denied
    reason TEXT NOT NULL,
    method TEXT NOT NULL,  -- original payment or store credit
    amount_cents INTEGER NOT NULL,
    label TEXT NOT NULL,
    requested_on TEXT NOT NULL
);
CREATE TABLE refunds (
    order_id INTEGER PRIMARY KEY REFERENCES orders,
    method TEXT NOT NULL,
    amount_cents INTEGER NOT NULL,
    paid_at TEXT NOT NULL
);

-- What each write answered, so that a repeat of it changes nothing.
CREATE TABLE completed_writes (key TEXT PRIMARY KEY, result TEXT NOT NULL);

CREATE TABLE stores (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL);
CREATE TABLE store_stock (  -- a store carries a product if it has a row here
    product_id INTEGER NOT NULL REFERENCES products,
    store_id INTEGER NOT NULL REFERENCES stores,
    units INTEGER NOT NULL,
    PRIMARY KEY (product_id, store_id)
);
CREATE TABLE shipments (
    product_id INTEGER NOT NULL REFERENCES products,
    store_id INTEGER NOT NULL REFERENCES stores,
    units INTEGER NOT NULL,
    due_on TEXT NOT NULL
);
