-- How many of each SPD's pods were baseline, and how many were not, at each moment when that changed?
WITH changes AS (
    -- A row of the history counts from its start, and stops counting at its end.
    SELECT cluster, namespace, spd, is_baseline, unnest([valid_from, valid_to]) AS since, unnest([1, -1]) AS change
    FROM pod_baseline_history
    WHERE indicator IS NULL
), steps AS (
    SELECT cluster, namespace, spd, since,
        sum(if(is_baseline, change, 0)) AS baseline_change,
        sum(if(NOT is_baseline, change, 0)) AS other_change
    FROM changes
    WHERE since IS NOT NULL
    GROUP BY ALL
    HAVING baseline_change <> 0 OR other_change <> 0
)
SELECT cluster, namespace, spd, since,
    sum(baseline_change) OVER so_far AS baseline_pods,
    sum(other_change) OVER so_far AS other_pods
FROM steps
WINDOW so_far AS (PARTITION BY cluster, namespace, spd ORDER BY since)
ORDER BY cluster, namespace, spd, since;
