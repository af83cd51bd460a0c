"""`netprobe probe`."""

from dataclasses import asdict, replace

import click

from netprobe.cli import options
from netprobe.cli.exits import Exit
from netprobe.errors import NetprobeError
from netprobe.model.probe import Outcome, Result
from netprobe.model.url import parse_url
from netprobe.report.text import printable


@click.command()
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@options.output_format
@click.option(
    "--timeout", default=5.0, metavar="SECONDS", show_default=True, callback=options.seconds, help="For each URL."
)
@click.option(
    "--ca-file", type=click.Path(exists=True, dir_okay=False), help="Trust these certificates, not the system's."
)
@click.option("--insecure", is_flag=True, help="Don't verify certificates.")
def probe(urls: tuple[str, ...], output: str, timeout: float, ca_file: str | None, insecure: bool) -> Exit:
    """Probe URLs from this machine.

    \b
    tcp://HOST:PORT             udp://HOST:PORT (needs an echo server)
    icmp://HOST                 tls://HOST[:PORT]
    http(s)://HOST[:PORT]/PATH  grpc(s)://HOST:PORT[/SERVICE]
    mtu://HOST[:ECHO_PORT]      trace://HOST:PORT
    unix:///PATH                dns://[SERVER[:PORT]/]NAME[?type=AAAA&transport=tcp]
    """
    import asyncio
    import json

    from netprobe.agent.runner import run_batch
    from netprobe.model.messages import Order
    from netprobe.probes.stream import tls_context

    orders = [Order(replace(parse_url(url, timeout), verify=not insecure, ca_file=ca_file or "")) for url in urls]
    if ca_file:
        try:
            tls_context(True, ca_file, ())
        except OSError as error:
            raise NetprobeError(f"{ca_file} holds no certificate that can be read", "Pass a PEM file") from error
    results = [attempts[0] for attempts in asyncio.run(run_batch(orders))]
    if output == "json":
        rows = [_row(url, result) for url, result in zip(urls, results, strict=True)]
        click.echo(json.dumps({"format": 1, "results": rows}, indent=2))
    else:
        width = max(len(result.outcome) for result in results)
        for url, result in zip(urls, results, strict=True):
            outcome = click.style(result.outcome.upper().ljust(width), "green" if result.ok else "red", bold=True)
            click.echo(f"{outcome}  {printable(url)}  {printable(_describe(result))}")
    outcomes = {result.outcome for result in results} - {Outcome.OK}
    if outcomes == {Outcome.NOT_SENT}:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if outcomes else Exit.HEALTHY


def _row(url: str, result: Result) -> dict[str, object]:
    shown = {name: value for name, value in asdict(result).items() if name not in ("greeted", "starved", "flaw")}
    return {"url": url, "ok": result.ok, **shown}


def _describe(result: Result) -> str:
    parts = [result.detail, *result.answers]
    if not result.ok:
        parts.append(f"in the {result.phase} phase")
    if result.round_trip_ms is not None:
        parts.append(f"round trip {result.round_trip_ms:.2f} ms")
    elif result.ok:
        parts.append(f"{sum(result.timings_ms.values()):.1f} ms")
    return ", ".join(filter(None, parts))
