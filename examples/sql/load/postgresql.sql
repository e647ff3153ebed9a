-- Loads decisions from psql's standard input into the tables of `kubeverdict schema --format postgresql`:
--     psql -v ON_ERROR_STOP=1 -f postgresql.sql < decisions.jsonl
-- Rows that the tables hold already are passed over.
SET client_encoding = 'UTF8';
CREATE TEMPORARY TABLE incoming (line text);

-- JSON holds neither of these two control characters, so each line arrives untouched.
\copy incoming FROM pstdin WITH (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- PostgreSQL's text cannot hold NUL, so U+FFFD takes its place.
CREATE TEMPORARY TABLE parsed AS
SELECT regexp_replace(line, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::jsonb AS decision FROM incoming;

SELECT format(
    'INSERT INTO %1$I SELECT typed.* FROM parsed, jsonb_populate_record(NULL::%1$I, decision) AS typed
     WHERE decision ->> ''kind'' = %1$L ON CONFLICT DO NOTHING',
    kind
)
FROM (SELECT DISTINCT decision ->> 'kind' AS kind FROM parsed WHERE decision IS NOT NULL) AS kinds
\gexec
