-- How many pods does each namespace have at each QoS level now, and how many of them have warnings?
SELECT cluster, namespace, coalesce(qos_level, error) AS qos_level,
    count(*) AS pods,
    count(*) FILTER (json_array_length(warnings_json) > 0) AS with_warnings
FROM pod_qos_current
GROUP BY ALL
ORDER BY ALL;
