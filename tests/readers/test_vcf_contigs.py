"""A VCF's header may declare all of its chromosomes, some or none."""

import subprocess
import sys

import numpy as np
import pytest

import gpumdr

N_SAMPLES = 60


def write_study(folder, declared, damage=str):
    rng = np.random.default_rng(0)
    lines = ["##fileformat=VCFv4.2", *(f"##contig=<ID={name}>" for name in declared)]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    samples = "\t".join(f"s{i}" for i in range(N_SAMPLES))
    lines.append(f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}")
    for snp in range(9):
        calls = "\t".join(rng.choice(["0/0", "0/1", "1/1"], N_SAMPLES))
        lines.append(
            f"{1 + snp // 3}\t{snp + 1}000000\trs{snp}\tA\tG\t.\t.\t.\tGT\t{damage(calls) if snp == 3 else calls}"
        )
    (folder / "study.vcf").write_text("\n".join(lines) + "\n")
    (folder / "trait.tsv").write_text("IID\ty\n" + "".join(f"s{i}\t{rng.normal()}\n" for i in range(N_SAMPLES)))


def test_the_declared_chromosomes_change_nothing(tmp_path):
    tables = []
    for declared in ("123", "1", "3", ""):
        write_study(tmp_path, declared)
        tables.append(gpumdr.scan(tmp_path / "study.vcf", pheno=tmp_path / "trait.tsv", permutations=0).models)
    assert len(tables[0]) == 36 and all(table.equals(tables[0]) for table in tables)


def test_a_record_that_ends_before_its_calls_is_refused(tmp_path):
    write_study(tmp_path, "123", lambda _: "cut")
    whole = (vcf := tmp_path / "study.vcf").read_text()
    for end in ("\tcut", "\tGT\tcut"):
        vcf.write_text(whole.replace(end, ""))
        with pytest.raises(gpumdr.InputError, match="malformed at the record after 1:3000000"):
            gpumdr.scan(vcf, pheno=tmp_path / "trait.tsv")


def test_a_malformed_record_of_an_undeclared_chromosome_is_named(tmp_path):
    write_study(tmp_path, "1", lambda calls: calls.replace("0/1", "x/y", 1))
    command = [sys.executable, "-m", "gpumdr", "scan", "study.vcf", "--pheno", "trait.tsv", "--dry-run"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and "after 1:3000000" in " ".join(run.stderr.split())
