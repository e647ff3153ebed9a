from tests.support.cluster import K, columns, decided, node, pod, resources, topology

ROOMY = {"cpu": "4", "memory": "4Gi"}
TWO_CORES = pod(node_name="node-a", resources=resources({"cpu": "2", "memory": "1Gi"}, guaranteed=True))


def test_until_the_node_is_seen_only_the_topology_columns_are_known():
    row = decided("pod_placement", topology((0, ROOMY)), TWO_CORES)
    expected = ("node_not_seen", "single-numa-node", None, None)
    assert columns(row, "reason", "topology_policy", "numa_alignable", "cpu_ratio") == expected


def test_a_pod_carries_its_nodes_ratios():
    row = decided("pod_placement", TWO_CORES, node(annotations={K + "cpu_overcommit_ratio": "1.5"}))
    assert columns(row, "cpu_ratio", "memory_ratio", "topology_policy") == (1.5, 1.0, None)


def test_a_zone_that_crashes_upstream_is_skipped_with_a_warning():
    zones = topology((64, ROOMY), (65, ROOMY), (0, {"cpu": "1", "memory": "4Gi"}))
    row = decided("pod_placement", node(), zones, TWO_CORES)
    assert columns(row, "numa_alignable", "warnings_json") == (False, ["zone_crashes_upstream"])
    row = decided("node_topology", zones)
    assert columns(row, "numa_zones", "warnings_json") == (1, ["zone_crashes_upstream", "zone_skipped"])


def test_zones_that_share_an_id_can_end_the_filter_with_an_error():
    zones = topology((1, ROOMY), ("01", {"cpu": "1", "memory": "4Gi"}), scope="container")
    row = decided("pod_placement", node(), zones, TWO_CORES)
    assert columns(row, "numa_alignable", "error") == (None, "inconsistent_resource_accounting")
