"""Turn measurements into the tables of the docs."""

import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
STAGES = ["reading", "counting", "scoring", "finishing"]


def markdown(frame):
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _rate(value):
    return f"{value:.1e}".replace("e+0", "e").replace("e+", "e")


def table(results, group, yardstick):
    rows = results[results["group"] == group]
    rate = rows["entries"] / rows["seconds"]
    shares = rows[STAGES].div(rows[STAGES].sum(axis=1), axis=0)
    columns = {
        "Case": rows["case"],
        "SNPs x samples": [f"{snps:,} x {samples:,}" for snps, samples in rows[["snps", "samples"]].to_numpy()],
        "Command, s": rows["seconds"].map("{:.1f}".format),
    }
    if "python_seconds" in rows:
        columns["Python, s"] = rows["python_seconds"].map("{:.1f}".format, na_action="ignore").fillna("")
    columns["Dry run, s"] = rows["estimate"].map("{:.0f}".format)
    columns |= {"Entries/s": rate.map(_rate), "x PLINK": (rate / yardstick).map(_ratio)}
    if group == "targets":
        columns["Target"] = rows["target"].map("{:g}".format)
    if "peer" in rows and rows["peer"].notna().any():
        columns["x `--epistasis`"] = (rate / rows["peer"]).map(_ratio, na_action="ignore").fillna("")
    columns["Stages, %"] = shares.apply(lambda row: "/".join(f"{100 * share:.0f}" for share in row), axis=1)
    columns["Peak MiB"] = rows["peak_mib"].map("{:,.0f}".format)
    if "cuda_seconds" in rows:
        columns["`cuda`, x PLINK"] = (rows["entries"] / rows["cuda_seconds"] / yardstick).map(_ratio)
    return markdown(pd.DataFrame(columns))


def _ratio(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def rewrite_page(tables, name="performance.md"):
    """Replace what stands between each `<!-- NAME -->` and the next `<!-- end -->`."""
    page = DOCS / name
    text = page.read_text()
    for key, content in tables.items():
        block = f"<!-- {key} -->\n{content}\n<!-- end -->"
        text = re.sub(f"<!-- {key} -->.*?<!-- end -->", lambda _, block=block: block, text, flags=re.DOTALL)
    page.write_text(text)
