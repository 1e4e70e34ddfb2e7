"""Keeps inferred networks between runs, so that trying another error budget takes seconds."""

import pickle

CACHE_HELP = "a folder in which to keep the networks; empty it when anything but the intervals changes"


def cached(folder, key, compute, *arguments):
    """`compute(*arguments)`, which the words of `key` must determine. Without a folder, nothing is kept."""
    if folder is None:
        return compute(*arguments)
    path = folder / f"{'_'.join(map(str, key))}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute(*arguments)))
    return pickle.loads(path.read_bytes())
