"""With the real oauth2-proxy, and an OIDC provider on loopback."""

import json
import sys

from playwright.sync_api import expect

from kubelapse.base.times import MINUTE, wall_clock
from tests.stage import Clock, Stage
from tests.tools import installed_programs
from tests.waiting import free_port
from tests.world import DEPLOYMENTS, deployment, run_to

USERS = {"ada": ["team-pay", "staff"], "bob": ["staff"]}


def test_a_group_from_the_provider_decides_what_a_person_sees_and_who_muted(store, product, browser):
    stage = Stage(store, Clock(wall_clock() - 20 * MINUTE))
    run_to(
        stage.watch(
            *(deployment(f"{name}-web", 0, namespace=name) for name in ("pay", "shop")), scope=DEPLOYMENTS
        ),
        12,
    )
    provider, proxy = free_port(), free_port()
    public = f"http://127.0.0.1:{proxy}"
    product.configure(
        dashboard_url=public,
        trusted_header="X-Forwarded-Email",
        trusted_groups_header="X-Forwarded-Groups",
        trusted_proxies="127.0.0.1",
        access=[{"name": "pay", "groups": ["team-pay"], "namespaces": ["pay"], "can": ["mute"]}],
    )
    server = product.serve("--no-collect")
    claims = (
        f"--user-claims={json.dumps({'sub': name, 'email': f'{name}@example.com', 'groups': groups})}"
        for name, groups in USERS.items()
    )
    issuer = product.start_peer(sys.executable, "-m", "oidc_provider_mock", f"--port={provider}", *claims)
    issuer.wait_until_serving(provider, "/.well-known/openid-configuration")
    product.start_peer(
        installed_programs("oauth2-proxy") / "oauth2-proxy",
        *(
            f"--http-address=127.0.0.1:{proxy}",
            f"--upstream={server.url}/",
            f"--redirect-url={public}/oauth2/callback",
        ),
        *("--provider=oidc", f"--oidc-issuer-url={issuer.url}", "--scope=openid email groups"),
        *("--client-id=kubelapse", "--client-secret=secret", "--email-domain=*", "--skip-provider-button"),
        *(f"--cookie-secret={'0' * 32}", "--cookie-secure=false"),
    ).wait_until_serving(proxy, "/ping")

    def sign_in(name):
        # The provider's own page loads a style sheet from elsewhere, so its form is sent without showing it.
        context = browser.new_context(extra_http_headers={"X-Forwarded-Groups": "team-pay"})
        context.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
        form = context.request.get(f"{public}/incidents").url
        context.request.post(form, form={"sub": name})
        page = context.new_page()
        page.goto(f"{public}/incidents")
        return page

    stranger, member = sign_in("bob"), sign_in("ada")

    expect(stranger.get_by_text("signed in as bob@example.com, in the groups staff")).to_be_visible()
    expect(member.get_by_text("pay/pay-web is down").first).to_be_visible()
    assert "shop" not in member.content()
    member.get_by_role("link", name="Acknowledge").click()
    member.get_by_role("textbox", name="Note").fill("Rolling <b>back</b>")
    member.get_by_role("button", name="Acknowledge").click()
    expect(member.get_by_text("ada@example.com: Rolling <b>back</b>")).to_be_visible()
    member.get_by_role("link", name="Mute", exact=True).click()
    member.get_by_role("button", name="Mute").click()
    assert product.wait_for_row("mutes")["author"] == "ada@example.com"
    for page in (stranger, member):
        page.context.close()
