"""Turns a kubeconfig context into the `kubernetes` package's client settings.

A key or a token may stand in any field by mistake, so errors name fields and quote no values.
"""

import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader

from netprobe.errors import NetprobeError
from netprobe.kube.client.kubeconfig import CHECK_IT, PATH_KEYS, Context, Entry
from netprobe.model.proxy_settings import proxy_for


async def configure(context: Context) -> Configuration:
    """Load the context's cluster and user into a Configuration, without running any exec plugin."""
    configuration = Configuration()
    cluster = context.cluster | {"server": _server(context)}
    _check_files(context)
    try:
        document = {
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": _user(context)}],
        }
        await KubeConfigLoader(document, active_context="it").load_and_set(configuration)
        configuration.proxy = cluster.get("proxy-url") or proxy_from_environment(cluster["server"])
    except (ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        provider = context.user.get("auth-provider")
        if isinstance(provider, dict) and provider.get("name") == "oidc":
            fix = "Run any kubectl command to renew it, then try again"
            raise NetprobeError("the kubeconfig's OIDC token is missing or has expired", fix) from error
        raise _unusable(context, "a certificate, key or token is malformed") from error
    if not isinstance(configuration.proxy, str | None) or not isinstance(configuration.tls_server_name, str | None):
        raise _unusable(context, "its proxy-url and tls-server-name must be text")
    # Go accepts the certificates of older clusters, which lack extensions that Python 3.13 demands.
    configuration.disable_strict_ssl_verification = True
    return configuration


def tls_context(context: Context, configuration: Configuration) -> ssl.SSLContext:
    try:
        tls: ssl.SSLContext = RESTClientObject(configuration).ssl_context
    except (OSError, ValueError) as error:
        raise _unusable(context, "its certificates and key aren't PEM, or don't belong together") from error
    if configuration.tls_server_name and (configuration.proxy or "").startswith("socks"):
        _always_expect(tls, configuration.tls_server_name)
    return tls


def headers(context: Context, configuration: Configuration) -> list[tuple[str, str]]:
    groups = context.user.get("as-groups", [])
    found = [
        ("Authorization", configuration.api_key.get("BearerToken")),
        ("Impersonate-User", context.user.get("as")),
        ("Impersonate-Uid", context.user.get("as-uid")),
        *(("Impersonate-Group", group) for group in (groups if isinstance(groups, list) else [groups])),
    ]
    given = [(name, str(value).strip()) for name, value in found if value]
    if any(not value.isprintable() for _, value in given):
        message = f"the token or user name of the context {context.name!r} holds a line break or a control character"
        raise NetprobeError(message, CHECK_IT)
    return given


def proxy_from_environment(server: str, environ: Mapping[str, str] = os.environ) -> str | None:
    url = urlsplit(server)
    secure = url.scheme == "https"
    return proxy_for(url.hostname or "", url.port or (443 if secure else 80), secure, environ) or None


def _unusable(context: Context, reason: str) -> NetprobeError:
    return NetprobeError(f"can't use the context {context.name!r}: {reason}", CHECK_IT)


def _server(context: Context) -> str:
    server = context.cluster["server"].strip()
    # kubectl sends no credentials that are written into the address, and error messages mustn't show them.
    server = re.sub(r"://[^/]*@", "://", server if "://" in server else f"https://{server}", count=1)
    if not re.fullmatch(r"https?://([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?(/[^\s?#]*)?", server):
        raise _unusable(context, "its server is not a URL like https://HOST:PORT")
    return server


def _check_files(context: Context) -> None:
    entries = context.cluster | context.user
    for key in PATH_KEYS:
        if key in entries and f"{key}-data" not in entries and not os.access(entries[key], os.R_OK):
            raise _unusable(context, f"its {key} names a file that is missing or can't be read")


def _user(context: Context) -> Entry:
    user = {key: value for key, value in context.user.items() if key != "exec"}
    if "tokenFile" in user:
        user["token"] = Path(user.pop("tokenFile")).read_text().strip()
        if not user["token"]:
            raise _unusable(context, "its tokenFile is empty")
    if provider := user.get("auth-provider"):
        # Spending a refresh token without writing its successor back would log the user out of kubectl.
        settings = {key: value for key, value in provider.get("config", {}).items() if key != "refresh-token"}
        user["auth-provider"] = provider | {"config": settings}
    # The loader takes an empty user for a missing one, and then fails on it.
    return user or {"anonymous": True}


def _always_expect(tls: ssl.SSLContext, name: str) -> None:
    """Verify every connection against `name`. The SOCKS connector would drop that name, and use the URL's host."""
    wrap = tls.wrap_bio

    def wrap_bio(*buffers: Any, **options: Any) -> ssl.SSLObject:
        options["server_hostname"] = name
        return wrap(*buffers, **options)

    tls.wrap_bio = wrap_bio  # type: ignore[method-assign]
