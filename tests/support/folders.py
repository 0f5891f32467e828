"""What the tests of sync and of feeds share."""

import time

BOOK = (
    "# One\n\nOtters swim. They eat urchins.\n\nOtters sleep.\n\n# Two\n\n"
    + "Seals bask all day. " * 10
    + "Otters dive.\n"
)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def paths(store):
    return sorted(each["_file"]["name"] for each in store.export())


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
