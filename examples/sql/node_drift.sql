-- When did a node advertise another amount than its ratio gives, and which event brought that about?
SELECT cluster, name AS node, resource, valid_from, valid_to, expected_allocatable, observed_allocatable, cause_source
FROM node_overcommit_history
WHERE drift
ORDER BY cluster, node, resource, seq;
