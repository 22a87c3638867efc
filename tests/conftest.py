import pytest
from rig import Cluster
from rig.checks import reasons_without_headline


@pytest.fixture
def make_cluster():
    """Starts a Cluster. `prepare` may change it before that. Its logs show if the test fails."""
    clusters = []

    def make(*arguments, prepare=None, **options):
        clusters.append(Cluster(*arguments, **options))
        if prepare:
            prepare(clusters[-1])
        return clusters[-1].start()

    yield make
    for cluster in clusters:
        print(cluster.logs())
        unheaded = reasons_without_headline(cluster)
        cluster.stop()
        assert not cluster.failures
        assert not unheaded or cluster.has_old_release


@pytest.fixture
def cluster(make_cluster):
    """One tray: n001 is the client, and n002 its host."""
    return make_cluster()
