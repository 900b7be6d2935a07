"""A stored run's progress, settings and integrity, for the terminal."""

from typing import Any

from bagwood.report.summary import labelled_lines
from bagwood.store.audit import audit
from bagwood.store.rounds import trees_in_rounds
from bagwood.store.stored import StoredRun
from bagwood.store.writing.lease import live_holders


def status_facts(run: StoredRun) -> dict[str, Any]:
    found, manifest = audit(run), run.manifest
    drivers = live_holders(run.location)
    done = sum(
        min(count, found.sound.get(block) or found.unvoted.get(block, 0))
        for block, count in manifest.layout.blocks(run.trees)
    )
    is_choosing = manifest.task.adds_scores and not run.finished
    return {
        "run": run.name,
        "dataset": manifest.dataset,
        "rows": manifest.n_rows,
        "columns": len(manifest.schema.columns),
        "target": manifest.schema.target,
        "settings": manifest.header["settings"],
        "algorithm": manifest.algorithm,
        "trees": None if is_choosing or run.open_ended else run.trees,
        "trees_done": trees_in_rounds(run) if is_choosing else done,
        "finished": run.finished == run.trees and not (is_choosing or run.open_ended),
        "drivers": [f"process {h['pid']} on {h['machine'].split()[0]}" for h in drivers],
        "damage": found.damage,
    }


def status_text(facts: dict[str, Any]) -> str:
    settings = dict(facts["settings"])
    parts = {name: settings.pop(name) for name in ("learner", "sampling", "image")}
    if facts["drivers"]:
        state = f"held by {', '.join(facts['drivers'])}"
    else:
        state = "finished" if facts["finished"] else "unfinished; the same command carries on"
    damage = f"DAMAGED: {'; '.join(facts['damage'])}. The same train command mends it."
    wanted = "so far" if facts["trees"] is None else f"of {facts['trees']:,}"
    lines = {
        "Run": facts["run"],
        "Data": f"{facts['dataset']}, {facts['rows']:,} rows x {facts['columns']:,} columns, "
        f"target {facts['target']}",
        "Settings": _listed(settings | {"algorithm": facts["algorithm"]}),
        **{name.capitalize(): _listed(part) for name, part in parts.items() if part},
        "Trees": f"{facts['trees_done']:,} {wanted} ({state})",
        "Integrity": damage if facts["damage"] else "every checksum holds",
    }
    return labelled_lines(lines)


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)
