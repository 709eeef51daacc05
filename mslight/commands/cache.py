"""`mslight-cache`: show the cache's place and size, or clear it."""

import argparse


def main() -> None:
    parser = argparse.ArgumentParser(description="Set MSLIGHT_CACHE to move the cache.")
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    action = parser.parse_args().action
    from mslight.cache import Cache

    cache = Cache()
    sizes = cache.sizes()
    if action == "clear":
        cache.clear()
    print(f"{'Cleared ' * (action == 'clear')}{cache.folder}: {sum(sizes.values()) / 1e6:,.1f} MB")
    for kind, size in sizes.items():
        print(f"  {kind}: {size / 1e6:,.1f} MB")
