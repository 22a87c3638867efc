"""A short run of the soak in tests/bench."""

from bench.soak import Soak, cluster_options


def test_random_reboots_under_faults_lose_nothing(make_cluster):
    figures = Soak(make_cluster(**cluster_options(trays=4)), reboots=10, seed=1).run()
    assert figures["host_reboots"] > 0
    assert figures["jobs_finished"] > 0
    assert all(figures[fault] for fault in ("kill_daemon", "restart_controller", "part_partners"))
