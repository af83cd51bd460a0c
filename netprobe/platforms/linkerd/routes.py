"""Which of a Linkerd Server's routes a request takes."""

from netprobe.model.flow import AppProtocol, Flow, Maybe, all_of
from netprobe.model.mesh import Match, Route


def possible_routes(routes: list[Route], flow: Flow) -> list[Route | None]:
    """List the routes that a request might take, given what is known of it. None stands for matching no route."""
    candidates = [(match, route) for route in routes for match in route.matches]
    candidates.sort(key=lambda entry: (_vagueness(entry[0]), entry[1].created or "~", entry[1].ref))
    found: list[Route | None] = []
    for position, (match, route) in enumerate(candidates):
        if (sure := _matches(match, flow)) is not False:
            found.append(route)
        if sure:
            # How a pattern or a header ranks against this match isn't evaluated.
            rest = candidates[position + 1 :]
            return found + [other for later, other in rest if later.unevaluated and _matches(later, flow) is None]
    return [*found, None]


def _vagueness(match: Match) -> tuple[bool, int, bool]:
    return not match.exact, -len(match.prefix), not (match.method or match.grpc_method)


def _matches(match: Match, flow: Flow) -> Maybe:
    method = "POST" if flow.app_protocol is AppProtocol.GRPC else flow.method
    path, prefix = flow.path.partition("?")[0], match.prefix.rstrip("/")
    return all_of(
        (
            not match.method or (match.method == method if method else None),
            not match.exact or (match.exact == path if path else _could_be(match.exact, flow)),
            not prefix or (f"{path}/".startswith(f"{prefix}/") if path else None),
            not match.grpc_method or (path.endswith(f"/{match.grpc_method}") if path else None),
            None if match.unevaluated else True,
        )
    )


def _could_be(path: str, flow: Flow) -> Maybe:
    """A gRPC request's path is always /SERVICE/METHOD."""
    return False if flow.app_protocol is AppProtocol.GRPC and path.count("/") != 2 else None
