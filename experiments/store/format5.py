"""Reading the plan of a store of format 5, which held one study and no kinds of scan."""

from typing import Any

_DETAILS = "low", "scanner", "marks", "specimen"


def migrated(plan: dict[str, Any]) -> dict[str, Any]:
    """That plan's JSON data as they are written today. Every key stays, and so does every cell."""
    kinds: dict[tuple[str, int], str] = {}
    for scan in plan["scans"]:
        where, dose = plan["slices"][scan["slice"]], plan["conditions"][scan["condition"]]["dose"]
        column = where["dataset"], scan["condition"]
        if kinds.get(column) != "lesions":  # Its training slices have no marks.
            kinds[column] = _kind(where, dose)

    # One condition served datasets of several kinds. Now each kind has its own.
    places: dict[tuple[int, str], int] = {}

    def condition_of(dataset: str, old: int) -> int:
        kind = kinds.get((dataset, old)) or _kind({}, plan["conditions"][old]["dose"])
        return places.setdefault((old, kind), len(places))

    for table in plan["tables"]:
        for column in table["columns"]:
            column[1] = condition_of(*column[:2])
    for scan in plan["scans"]:
        scan["condition"] = condition_of(
            plan["slices"][scan["slice"]]["dataset"], scan["condition"]
        )
    conditions = [plan["conditions"][old] | {"kind": kind} for old, kind in places]
    for condition in conditions:
        condition["noise_model"] = None
        condition["simulation"]["noise_model"] = "poisson-gaussian"
    for where in plan["slices"]:
        details = {name: where.pop(name) for name in _DETAILS} | {"image": where["key"]}
        where["details"] = {name: value for name, value in details.items() if value is not None}
    return plan | {"conditions": conditions, "metrics": []}


def _kind(where: dict[str, Any], dose: object) -> str:
    if dose == "measured":
        return "projections" if where.get("scanner") else "images"
    if dose == "real":
        return "pairs"
    if where.get("specimen") is not None:
        return "lung"
    return "lesions" if where.get("marks") else "simulated"
