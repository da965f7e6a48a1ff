"""A DaemonSet and an autoscaled Deployment that change every minute for 30 days: the views that show them."""

from benchmarks import pages
from benchmarks.histories import Fleet
from kubelapse.base.times import DAY, MINUTE, wall_clock
from kubelapse.store.database import Store
from tests.product import Product
from tests.stage import Clock, Stage

PAGES = {
    "?range=30d": ["Latest changes", True],
    "daemonsets?range=30d&workload=team-0/service-0": ["Counters", True],
    "scale?range=30d&kind=Deployment&workload=team-1/service-1": ["Who changed", True],
}


def run(folder, share):
    minutes = int(share * 30 * DAY / MINUTE)
    product = Product(folder)
    with Store(product.store, create=True) as store:
        Fleet(Stage(store, Clock(wall_clock() - minutes * MINUTE)), 1, 1).start().flap(minutes)
        yield f"{minutes:,} changes of each"
        try:
            yield from pages.measure(store, product, PAGES)
        finally:
            product.close(quietly=True)
