"""The dashboard in Chromium, behind an HAProxy that ends TLS."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.conftest import require
from tests.support.api import A
from tests.support.browser import PATIENCE_MS, press, sign_in
from tests.support.pages import bearer, make_keys

pytest_plugins = ["tests.support.browser"]

PROXY = """
defaults
    mode http
    timeout connect 60s
    timeout client 60s
    timeout server 60s
listen trodden
    bind fd@{socket} ssl crt {certificate}
    {rules}
    server only {server}
"""
# A proxy may tell of the scheme and keep the Host, or do neither.
RULES = {
    "telling": "http-request set-header X-Forwarded-Proto https",
    "silent": "http-request set-header Host trodden:8470",
}


@contextmanager
def tls_proxy(site, folder, rules):
    haproxy = require(shutil.which("haproxy") or shutil.which("/usr/sbin/haproxy"), "HAProxy")
    certificate, configuration = folder / "site.pem", folder / "haproxy.cfg"
    making = ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=127.0.0.1"]
    files = ["-out", certificate, "-keyout", f"{certificate}.key"]
    subprocess.run([require(shutil.which("openssl"), "OpenSSL"), *making, *files], check=True)
    # The socket listens already, so a request that comes before the proxy is ready waits for it.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        terms = {"socket": listener.fileno(), "server": site.url.removeprefix("http://")}
        configuration.write_text(PROXY.format(certificate=certificate, rules=rules, **terms))
        with subprocess.Popen([haproxy, "-db", "-f", configuration], pass_fds=[listener.fileno()]) as process:
            try:
                yield f"https://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()


def test_an_admin_signs_in_makes_a_change_and_signs_out(chromium, site, tmp_path):
    site.put_task("old", paths=[A])
    admin = make_keys(site)["admin"]
    site.http.headers.update(bearer(admin))
    for task, rules in RULES.items():
        site.put_task(task, paths=[A])
        with (
            tls_proxy(site, tmp_path, rules) as url,
            chromium.new_context(base_url=url, ignore_https_errors=True) as context,
        ):
            context.set_default_timeout(PATIENCE_MS)
            page, asked = context.new_page(), []
            page.on("request", asked.append)
            page.goto("/links")
            sign_in(page, admin["key"])
            assert page.url == f"{url}/links"
            page.get_by_label("Task", exact=True).fill(task)
            page.get_by_label("Learns from").fill("old")
            press(page, "Link")
            expect(page.get_by_role("status")).to_have_text(f"{task} now learns from old.")
            [cookie] = context.cookies()
            assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
            press(page, "Sign out")
            page.goto("/links")
            expect(page.get_by_label("Key", exact=True)).to_be_visible()
            assert all(request.url.startswith(f"{url}/") for request in asked)
