"""Real failures under a real kubelet: run in a virtual machine, and replayed from a recording of that."""

import pytest

pytest.register_assert_rewrite("tests.kubelet.expectations", "tests.kubelet.likeness")
