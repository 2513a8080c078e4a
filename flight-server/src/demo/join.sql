SELECT r.name AS region, count(*) AS orders, sum(o.amount) AS revenue, max((o.redpanda)."offset") AS last_offset
FROM bus=>orders o
JOIN lake=>crm.customers c USING (customer_id)
JOIN regions r ON r.id = c.region_id
WHERE c.joined >= DATE '2024-01-01'
GROUP BY r.name
ORDER BY revenue DESC;
