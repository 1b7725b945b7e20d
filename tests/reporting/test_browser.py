"""The report in a real browser: a script appended to a copy uses the page, and writes down what it finds."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import gpumdr
from tests.reporting.test_report import ODD_NAMES, planted_study
from tests.results.scans import result_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
]

WATCH = """<script>
const faults = [];
window.alert = () => faults.push("alert");
window.onerror = (message) => faults.push(message);
document.addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
</script>"""

USE = """<script>
window.onload = () => {
  const table = document.querySelector("table.models"), root = document.documentElement;
  const ranks = () => [...table.tBodies[0].rows].filter((r) => !r.hidden).map((r) => +r.cells[0].innerText);
  const sortBy = (name) => [...table.querySelectorAll("button")].find((b) => b.textContent === name).click();
  const seen = { faults, heading: document.querySelector("article h3").innerText, overflow: [] };
  for (const width of [1240, 360]) {
    root.style.width = width + "px";
    seen.overflow.push(document.body.scrollWidth - width);
  }
  seen.smallest = Math.min(...[...document.querySelectorAll("svg")].map((svg) => svg.clientWidth));
  sortBy("Statistic");
  seen.weakest_first = ranks();
  sortBy("Statistic");
  seen.strongest_first = ranks();
  const filter = document.querySelector("input");
  filter.value = "significant";
  filter.dispatchEvent(new Event("input"));
  seen.filtered = ranks();
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(seen);
};
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
def test_the_report_in_chromium(tmp_path):
    result = result_of(planted_study(), 25, order="2-3")
    page = gpumdr.report(result, tmp_path / "page", models=1)
    text = page.read_text(encoding="utf-8")
    page.write_text(text.replace("<body>", "<body>" + WATCH).replace("</body>", USE + "</body>"), "utf-8")
    # Chromium refuses to run as root with its sandbox on.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        CHROMIUM,
        *FLAGS,
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout
    seen = json.loads(html.unescape(re.search("<output>(.+?)</output>", dom)[1]))

    pairs = result.models_of(2)
    assert seen["faults"] == []
    assert " × ".join(ODD_NAMES[:2]) in seen["heading"]
    assert seen["overflow"] == [0, 0] and seen["smallest"] >= 280
    assert seen["weakest_first"] == pairs.sort_values("statistic", kind="stable")["rank"].tolist()
    assert seen["strongest_first"] == pairs["rank"].tolist()
    assert seen["filtered"] == [1, 2]
