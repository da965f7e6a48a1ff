from benchmarks.disk import bytes_of_a_pod


def test_the_whole_life_of_a_pod_takes_under_300_bytes(tmp_path):
    assert 0 < bytes_of_a_pod(tmp_path, 100) < 300
