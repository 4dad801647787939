-- Trains on the whole shop, and asks the real and the synthetic one the same questions.
\pset footer off
\pset pager off

\set options '{"unit": "customers", "public": ["products"]}'
SELECT count(dpsynth_set_budget(oid, greatest(10, :'epsilon'::float8))) FROM pg_class
WHERE relnamespace = :'source'::regnamespace AND relkind = 'r' AND :'epsilon'::float8 > 10 \gset
SELECT clock_timestamp() AS started \gset
\echo SELECT dpsynth_train_schema(:'model', :'source', :epsilon, options => :'options');
SELECT FROM dpsynth_train_schema(:'model', :'source', :'epsilon', options => :'options') \gset
SELECT round(extract(epoch FROM clock_timestamp() - :'started'), 1) AS seconds \gset
\echo Trained in :seconds s.
\echo

\echo SELECT dpsynth_materialize_schema(:'model', :'target');
SELECT FROM dpsynth_materialize_schema(:'model', :'target') \gset
\echo

-- It reads the tables of whichever schema the search path names.
CREATE FUNCTION pg_temp.figures() RETURNS TABLE (place int, figure text, value numeric)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT 1, 'customers', count(*)::numeric FROM customers
    UNION ALL
    SELECT 2, 'invoices', count(*) FROM invoices
    UNION ALL
    SELECT 3, 'invoice lines', count(*) FROM invoice_lines
    UNION ALL
    SELECT 4, 'revenue from ' || country, round(sum(total))
    FROM invoices JOIN customers USING (customer_id) GROUP BY country
    UNION ALL
    SELECT 5, 'revenue from ' || category, round(sum(amount))
    FROM invoice_lines JOIN products USING (product_id) GROUP BY category
    UNION ALL
    SELECT 6, 'invoices per ' || CASE WHEN is_business THEN 'business' ELSE 'consumer' END,
           round(count(invoice_id)::numeric / count(DISTINCT customer_id), 2)
    FROM customers LEFT JOIN invoices USING (customer_id) GROUP BY is_business
    UNION ALL
    SELECT 7, 'invoices older than their customer', count(*)
    FROM invoices JOIN customers USING (customer_id) WHERE issued_on < joined_on
    UNION ALL
    SELECT 8, 'invoices that are not the sum of their lines', count(*)
    FROM invoices LEFT JOIN (SELECT invoice_id, sum(amount) FROM invoice_lines GROUP BY 1) AS lines
        USING (invoice_id)
    WHERE total IS DISTINCT FROM sum;
END $$;

SET search_path = :source;
CREATE TEMPORARY TABLE real_figures AS SELECT * FROM pg_temp.figures();
SET search_path = :target;
\echo Real and synthetic, side by side:
SELECT figure, real.value AS real, synthetic.value AS synthetic
FROM real_figures AS real FULL JOIN pg_temp.figures() AS synthetic USING (place, figure)
ORDER BY place, figure;
