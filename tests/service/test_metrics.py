from prometheus_client import CollectorRegistry, Histogram

from baseline_rt.service import metrics


def test_durations_are_counted_as_the_librarys_histogram_counts_them():
    ours = metrics.Durations("waits", "")
    metrics.REGISTRY.unregister(ours)
    theirs = Histogram("waits", "", buckets=metrics.BUCKETS_S, registry=CollectorRegistry())
    for seconds in (0.0, 0.00005, *metrics.BUCKETS_S, 0.003, 0.003, 7.0):
        ours.observe(seconds)
        theirs.observe(seconds)
    (family,), (expected,) = ours.collect(), theirs.collect()
    assert family.samples == [each for each in expected.samples if each.name != "waits_created"]
