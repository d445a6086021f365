from dataclasses import asdict

import typer

from gpuwhy.cli.shared import AsJson, present


def doctor(as_json: AsJson = False) -> None:
    """Check that this machine can record, and say how to fix it. Exits 1 if it cannot."""
    from gpuwhy.output.terminal.machine_text import show_checks
    from gpuwhy.recording.machine.doctor import examine

    checks = examine()
    ok = all(check.ok for check in checks)
    present(
        {"ok": ok, "checks": [asdict(check) for check in checks]}, as_json, lambda screen: show_checks(screen, checks)
    )
    raise typer.Exit(0 if ok else 1)
