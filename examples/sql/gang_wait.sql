-- How long did each task group wait until it had its minimum of members? Null for one that never did.
SELECT cluster, namespace, name AS application, task_group,
    arg_max(min_member, seq) AS min_member,
    epoch(min(event_time) FILTER (satisfied) - min(event_time)) AS seconds_waited
FROM application_gang_history
GROUP BY ALL
ORDER BY cluster, namespace, application, task_group;
