SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE EXTENSION IF NOT EXISTS dpsynth WITH SCHEMA public;
COMMENT ON EXTENSION dpsynth IS 'differentially private synthetic tables';
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.people (
    person integer,
    region text NOT NULL,
    income numeric(8,2),
    active boolean
);
CREATE TABLE public.people_plain (
    person integer,
    region text,
    income numeric(8,2),
    active boolean
);
CREATE FOREIGN TABLE public.people_synth (
    person integer,
    region text,
    income numeric(8,2),
    active boolean
)
SERVER dpsynth
OPTIONS (
    first_row '0',
    rows 'auto',
    seed '0'
);
ALTER FOREIGN TABLE public.people_synth ALTER COLUMN person OPTIONS (
    column_name 'person'
);
ALTER FOREIGN TABLE public.people_synth ALTER COLUMN region OPTIONS (
    column_name 'region'
);
ALTER FOREIGN TABLE public.people_synth ALTER COLUMN income OPTIONS (
    column_name 'income'
);
ALTER FOREIGN TABLE public.people_synth ALTER COLUMN active OPTIONS (
    column_name 'active'
);
CREATE TABLE public.seeded (
    person integer,
    region text,
    income numeric(8,2),
    active boolean
);
COPY dpsynth.cap_store (id, budget, epsilon, delta, overrides, is_for_view, set_by, set_at) FROM stdin;
1	1	6	0.0001	{1}	f	postgres	2027-01-01 08:16:58.498563+00
\.
COPY dpsynth.job_store (id, state, model_name, model, source, epsilon, delta, method, options, submitted_by, session_role, settings, privileged_settings, submitted_in, submitted_at, started_at, finished_at, segment, error_code, error, error_detail, error_hint) FROM stdin;
1	done	people_synth	public.people_synth	public.people	5	1e-06	dpctgan	{"unit": "person", "epochs": 1, "latent_points": 16, "generator_layers": [4], "max_rows_per_unit": 2}	postgres	postgres	\N	\N	729	2027-01-01 08:16:58.606899+00	2027-01-01 08:16:58.631605+00	2027-01-01 08:16:58.757751+00	\N	\N	\N	\N	\N
\.
COPY dpsynth.ledger_store (id, budgets, source, source_name, trained_on, model, method, epsilon, delta, unit, max_rows_per_unit, trainer, charged_by, charged_at) FROM stdin;
1	{1}	public.people	public.people	public.people	people_synth	dpctgan	5	0.000001	person	2	postgres	postgres	2027-01-01 08:16:58.71041+00
\.
COPY dpsynth.link_store (budget, relation, schema_name, relation_name, owner, is_home, linked_at) FROM stdin;
1	public.people	public	people	postgres	t	2027-01-01 08:16:58.45669+00
\.
COPY dpsynth.materialization_store (id, target, model, private, row_count, schedule, retrain_epsilon, refreshed_at) FROM stdin;
1	public.people_plain	public.people_synth	t	5	\N	\N	2027-01-01 08:16:58.789218+00
\.
COPY dpsynth.metric_store (model, ledger_id, columns, holdout, is_foreign, recorded_by, recorded_at, metrics, column_names, other_columns, figures, reasons, from_holdout) FROM stdin;
public.people_synth	1	{region,income,active}	\N	f	postgres	2027-01-01 08:16:58.751944+00	{original_rows,original_rows_sampled,synthetic_rows,synthetic_rows_sampled,identifiability,identifiability_baseline,duplicate_rate,risk_rows,tvd,ks,tvd,column_shapes,pair_trends}	{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,region,income,active,NULL,NULL}	{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}	{2000,2000,2019,2019,0,0,1,1000,0.006686478454680511,0.006153789004457652,0.008753343239227357,0.9928021297672115,0.9880734687138849}	{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}	{f,f,f,f,f,f,f,f,f,f,f,f,f}
\.
COPY dpsynth.model_store (model, source, method, private, imported, epsilon, delta, ledger_id, mechanisms, row_count, columns, created_at, weights) FROM stdin;
public.people_synth	public.people	dpctgan	t	f	5	1e-06	1	[{"scale": 40, "times": 1, "purpose": "row count", "mechanism": "discrete_laplace", "sensitivity": 2}, {"sigma": 24.158079442066196, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 11.213372564449411, "times": 1, "purpose": "categories", "mechanism": "thresholded_gaussian", "threshold": 63.201052478326027, "sensitivity": 2}, {"sigma": 22.426745128898823, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 14.251214133274612, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 11.476439776735893, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 9.508188298168605, "times": 1, "purpose": "categories", "mechanism": "thresholded_gaussian", "threshold": 53.895578196253005, "sensitivity": 2}, {"sigma": 41.445231927872918, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 12.6510102223763, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 8.9861396694766924, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 15.409333791989988, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}, {"sigma": 18.872502001200324, "times": 1, "purpose": "histogram", "mechanism": "gaussian", "sensitivity": 2}]	2019	{person,region,income,active}	2027-01-01 08:16:58.73982+00	\\x445053594e54480a01000000070000006470637467616e00000000000014408dedb5a0f7c6b03efe0400005b7b226d656368616e69736d223a2264697363726574655f6c61706c616365222c22707572706f7365223a22726f7720636f756e74222c2273656e7369746976697479223a322c227363616c65223a34302c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a32342e3135383037393434323036363139362c2274696d6573223a317d2c7b226d656368616e69736d223a227468726573686f6c6465645f676175737369616e222c22707572706f7365223a2263617465676f72696573222c2273656e7369746976697479223a322c227369676d61223a31312e3231333337323536343434393431312c227468726573686f6c64223a36332e3230313035323437383332363032372c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a32322e3432363734353132383839383832332c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a31342e3235313231343133333237343631322c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a31312e3437363433393737363733353839332c2274696d6573223a317d2c7b226d656368616e69736d223a227468726573686f6c6465645f676175737369616e222c22707572706f7365223a2263617465676f72696573222c2273656e7369746976697479223a322c227369676d61223a392e3530383138383239383136383630352c227468726573686f6c64223a35332e3839353537383139363235333030352c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a34312e3434353233313932373837323931382c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a31322e363531303130323232333736332c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a382e393836313339363639343736363932342c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a31352e3430393333333739313938393938382c2274696d6573223a317d2c7b226d656368616e69736d223a22676175737369616e222c22707572706f7365223a22686973746f6772616d222c2273656e7369746976697479223a322c227369676d61223a31382e3837323530323030313230303332342c2274696d6573223a317d5de307000000000000cbc522ed77a984c40400000055544638070000004574632f555443030000000200000000000000000000000000000000000000000000000000000000010100000000fc83d797c1000000fc83d7974105000000000000000000244000000000000059400000000000408f40000000000088c34000000000006af84000000000010100010000000000000000000000000000000000000000020000000100000066010000007400000000000000000400000006000000706572736f6e07000000696e7465676572ffffffff1c0000006974206e616d65732074686520756e6974206f662070726976616379ffffffffffffffff0500000000000000000000000000000000000000000000000000000000000000010100000000000000e0c10000c0ffffffdf4103000000000000000000244000000000000059400000000000408f400000000006000000726567696f6e0400000074657874ffffffff2d0000006f6e6c792076616c7565732074686174206d616e7920726f7773207368617265206172652072656c6561736564ffffffff09000000726567696f6e5f01720100000000000000000000010000000000000000000000000000000000000006000000696e636f6d650c0000006e756d6572696328382c3229ffffffff1d0000006974732072616e6765206973206c6561726e7420707269766174656c79ffffffffffffffff000000000000000000000002000000000000000000000000000000000000000600000061637469766507000000626f6f6c65616effffffff190000006974732074797065206c69737473206974732076616c756573ffffffffffffffff010000000000000000000003000000000000000000000000000000000000000000000000000000020000000000000001000000020000004005000000736f757468010000000200000040050000006e6f7274680700000007000000010000000100000040000000000000000000000000000000000000000000000000010000000100000040000000000088c340000000000088c3400000000000000000010000000100000040000000000088d340000000000088d340000000000000000001000000010000004000000000004cdd4000000000004cdd400000000000000000010000000100000040000000000088e340000000000088e340000000000000000001000000010000004000000000006ae84000000000006ae840000000000000000001000000010000004000000000004ced4000000000004ced40000000000000000002000000000000000100000002000000400100000066010000000200000040010000007403000000000000000200000000000000b681487e010000000700000000000000f122b624db250c25132440241a2502000000020000000000000082a87c570000000026471a900d09a8747faea23137c130c7785673db4cdce6488841fdb5cc34e5d8
\.
COPY dpsynth.recipe_store (model, options, settings) FROM stdin;
public.people_synth	{"unit": "person", "epochs": 1, "latent_points": 16, "generator_layers": [4], "max_rows_per_unit": 2}	{"search_path=\\"$user\\", public"}
\.
COPY dpsynth.spender_store (budget, spender) FROM stdin;
1	pg_monitor
\.
COPY public.people_plain (person, region, income, active) FROM stdin;
1	south	400.00	f
2	north	200.00	t
3	north	600.00	t
4	south	0.00	f
5	south	0.00	f
\.
COPY public.seeded (person, region, income, active) FROM stdin;
1	south	200.00	t
2	north	400.00	f
3	south	100.00	f
4	north	500.00	t
5	north	600.00	f
6	south	0.00	t
7	south	300.00	f
8	north	400.00	f
9	north	100.00	f
10	south	500.00	t
11	north	200.00	f
12	south	400.00	t
13	south	0.00	f
14	north	600.00	t
15	north	200.00	f
16	south	300.00	f
17	north	200.00	t
18	south	500.00	f
19	north	500.00	t
20	south	0.00	f
\.
SELECT pg_catalog.setval('dpsynth.job_ids', 1, true);
SELECT pg_catalog.setval('dpsynth.ledger_store_id_seq', 1, true);
SELECT pg_catalog.setval('dpsynth.materialization_ids', 1, true);
