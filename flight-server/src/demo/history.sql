SELECT in_iceberg, orders - in_iceberg AS only_in_kafka, orders, distinct_orders
FROM (SELECT count(*) AS in_iceberg FROM lake=>redpanda.orders) AS archived,
     (SELECT count(*) AS orders, count(DISTINCT order_id) AS distinct_orders FROM bus=>orders) AS whole;
