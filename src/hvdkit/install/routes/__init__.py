"""Who compiles Horovod. Each route is a file or a folder here, with a class that follows `route.Route`."""

from hvdkit.errors import InputError
from hvdkit.install.routes.direct import DirectRoute
from hvdkit.install.routes.easybuild.route import EasyBuildRoute
from hvdkit.install.routes.route import Route
from hvdkit.install.routes.spack.route import SpackRoute
from hvdkit.spec.options import DIRECT_ROUTE

ROUTES: dict[str, Route] = {DIRECT_ROUTE: DirectRoute(), "spack": SpackRoute(), "easybuild": EasyBuildRoute()}


def route_named(name: str | None) -> Route:
    if (name := name or DIRECT_ROUTE) not in ROUTES:
        raise InputError(f"--via: '{name}' is not a route; choose one of {', '.join(ROUTES)}")
    return ROUTES[name]
