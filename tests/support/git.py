"""Devices that sync, and git in awkward states."""

import subprocess


def sync(device, **options):
    with device.open() as vault:
        return vault.sync.run(**options)


def converge(*devices):
    reports = [sync(device) for device in (*devices, *devices[:-1])]
    assert [report.error for report in reports] == [None] * len(reports)
    assert all(device.files() == devices[0].files() and device.is_clean for device in devices)
    return [conflict for report in reports for conflict in report.conflicts]


def start_merge(repo):
    repo.git("checkout", "-qb", "side")
    repo.write("x.md", "side")
    repo.commit_all()
    repo.git("checkout", "-q", "main")
    repo.write("x.md", "main")
    repo.commit_all()
    subprocess.run(["git", "merge", "side"], cwd=repo.root, capture_output=True)
