CREATE STORAGE disk TYPE = LOCAL WITH (url = '{lake}');
CREATE ICEBERG CATALOG lake STORAGE disk WITH (uri = 'local:', writable = 'true');
CREATE NAMESPACE lake=>crm;
CREATE TABLE lake=>crm.customers (customer_id BIGINT, name TEXT, region_id INT, joined DATE)
    PARTITION BY (region_id);
INSERT INTO lake=>crm.customers
SELECT n, 'customer ' || n, n % 4 + 1, DATE '2023-01-01' + CAST(n * 37 % 730 AS INT)
FROM generate_series(1, {customers}) AS n;

CREATE KAFKA CATALOG bus USING CATALOG lake WITH (initial_brokers = '{brokers}');
CREATE TABLE bus=>orders (order_id BIGINT, customer_id BIGINT, amount NUMERIC(10, 2), placed_at TIMESTAMPTZ)
    WITH (topic = 'orders', value_decode_mode = 'json');

CREATE TABLE regions (id INT, name TEXT);
INSERT INTO regions VALUES (1, 'north'), (2, 'south'), (3, 'east'), (4, 'west');
