from playwright.sync_api import expect


def test_the_demo_is_labelled_on_every_page_and_leaves_the_users_store_alone(product, visit):
    page = visit(product.serve(command="demo").url)
    for name, sign in (
        ("DaemonSets", "Misscheduled nodes"),
        ("Scale", "Replicas"),
        ("Overview", "Latest changes"),
    ):
        page.get_by_role("link", name=name).click()
        expect(page.get_by_text(sign).first).to_be_visible()
        expect(page.get_by_text("replayed recording")).to_be_visible()
    assert not product.store.exists()
