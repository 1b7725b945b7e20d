import gzip

import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.readers.annotation import read_ranges

SNPS = pd.DataFrame({"id": ["rs1", "7"], "chr": ["1", "2"]})


def tabbed(text):
    return "".join(line.replace(" | ", "\t") + "\n" for line in text)


FILES = {
    "genes.bed": tabbed(
        [
            "browser position chr1:1-9",
            'track name="genes"',
            "chr1 | 99 | 200 | A B | 0 | +",
            "chr2 | 0 | 50 | C | 0 | -",
        ]
    ),
    "spreadsheet.csv": 'chromosome,start,end,name\r\nchr1,99,200,A B\r\n"chr2",0,50,"C"\r\n',
    "ensembl.gff3": tabbed(
        [
            "##gff-version 3",
            "chr1 | x | chromosome | 1 | 9000 | . | . | . | ID=chromosome:1",
            "chr1 | x | gene | 100 | 200 | . | + | . | ID=gene:E1;Name=A%20B;description=a Name=Z",
            "chr1 | x | mRNA | 100 | 900 | . | + | . | ID=transcript:T1;Parent=gene:E1;Name=A-201",
            "###",
            "chr2 | x | ncRNA_gene | 1 | 50 | . | - | . | ID=gene:C",
            "##FASTA",
            ">chr1",
            "ACGT",
        ]
    ),
    "padded.gff3": tabbed(
        ["chr1 | x | gene | 100 | 200 | . | + | . | Name=A B ;ID=1", "chr2 | x | gene | 1 | 50 | . | - | . | ID=C  "]
    ),
    "gencode.gtf.gz": tabbed(
        [
            "#!genome-build 1",
            'chr1 | x | gene | 100 | 200 | . | + | . | gene_id "E1"; gene_name "A B"; level 2;',
            'chr1 | x | exon | 100 | 120 | . | + | . | gene_id "E1"; gene_name "A B";',
            'chr2 | x | gene | 1 | 50 | . | - | . | gene_id "C";',
        ]
    ),
    "without_genes.gtf": tabbed(
        [
            'chr1 | x | exon | 150 | 200 | . | + | . | gene_id "A B"; transcript_id "T1";',
            'chr1 | x | exon | 100 | 120 | . | + | . | gene_id "A B"; transcript_id "T2";',
            'chr2 | x | CDS | 1 | 50 | . | - | 0 | gene_id "C"; transcript_id "T3";',
        ]
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_ranges(name, tmp_path):
    data = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert read_ranges(tmp_path / name, SNPS).to_numpy().tolist() == [["A B", "chr1", 100, 200], ["C", "chr2", 1, 50]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 10 20 A\n1 30 25 B\n", "line 2 must have a chromosome"),
        ("1 19 5885 5886 - A1BG\n2 12 9220 9268 - A2M\n", "Put the name last"),
        ("1 30 25 B\n1 10 20 A\n", "line 1 must have a chromosome"),
        (FILES["gencode.gtf.gz"] + "chr2\tx\tgene\t7", "line 5 is not a feature"),
        (tabbed(["1 | x | repeat | 1 | 9 | . | . | . | ID=r"]), "no feature of the type 'gene'"),
    ],
)
def test_a_broken_file_is_refused(text, message, tmp_path):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=message):
        read_ranges(tmp_path / "genes", SNPS)


@pytest.mark.parametrize("text", ["rs9 1 500\nrs1 X 20\n", "7 2 500\n", "1 500 500 rs1\n", "rs1 APOE\n"])
def test_a_table_of_snps_is_not_taken_for_ranges(text, tmp_path):
    (tmp_path / "list").write_text(text)
    assert read_ranges(tmp_path / "list", SNPS) is None
